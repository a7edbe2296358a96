func.func @main(%x: tensor<?x4xf32, #npu.dims<n>>, %y: tensor<?x?xf32>) -> (tensor<*xf32>, tensor<i32>) {
  %pair = npu.pack %x, %y {axis = -1} : tensor<*xf32>
  %rank = npu.rank %pair : tensor<i32>
  func.return %pair, %rank : tensor<*xf32>, tensor<i32>
}
