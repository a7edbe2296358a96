func.func @main(%x: tensor<?x?x64xbf16, #npu.dims<batch, seq>>, %y: tensor<?x8x64xbf16>) -> (tensor<*xbf16>, tensor<i32>, tensor<*xbf16>) {
  %pair = npu.pack %x, %y {axis = -1} : tensor<*xbf16>
  %rank = npu.rank %pair : tensor<i32>
  %twice = npu.add %pair, %pair : tensor<*xbf16>
  %tile = npu.load %x {layout = #npu.layout<axes = [0, 1], repeats = [64, batch], strides = [1, 64 * seq], vectorized = [0, 1]>} : tensor<*xbf16>
  func.return %twice, %rank, %tile : tensor<*xbf16>, tensor<i32>, tensor<*xbf16>
}
