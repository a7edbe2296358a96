// One of each thing that the dialect parses. Größe, 層.
builtin.module attributes {npu.opset = 18} {
  func.func @main(%x: tensor<?x?x4xf32, #npu.dims<batch, "séq len">> {npu.name = "入力"}, %p: tensor<i1>,
                  %bias: tensor<2xf16> {npu.default = #npu.dense<[0.5, 0x7E00] : tensor<2xf16>>})
      -> (tensor<*xf32>, tensor<*xf32>, tensor<*xbf16>) {
    %start = npu.start_of_sequence : !npu.token
    %scale = npu.constant dense<[[1.5, -0.0, 2.0e-3, 0xFF800000]]> after(%start) : tensor<1x4xf32>
    %flags = npu.constant dense<[true, false]> : tensor<2xi1>
    %raw = npu.constant dense<"0x0102FF"> : tensor<3xui8>
    %weight = npu.constant weights<"syntax.weights", offset = 4, crc32 = 0x1D3D9E61> : tensor<4xf32>
    %scaled = npu.mul %x, %scale {npu.scope = "block.0"} : tensor<*xf32> loc("/mul"("scaled"))
    %sum = "npu.add"(%scaled, %weight) : (tensor<*xf32>, tensor<4xf32>) -> tensor<*xf32>
    %ends = npu.constant dense<-1> : tensor<1xi64>
    %first = npu.constant dense<1> : tensor<1xi64>
    %rows = npu.slice %sum, %first, %ends, none, %first : tensor<?x?x4xf32, #npu.dims<max(batch - 2, 0), ?>>
    %left, %right = npu.split %rows {axis = -1, num_outputs = 2} : tensor<*xf32>, tensor<*xf32>
    %done = npu.after_all %left, %start : !npu.token
    %pair = npu.pack %left, %right {axis = 1, N = 2} after(%done) : tensor<*xf32>
    %tile = npu.load %x {layout = #npu.layout<axes = [0, 7], repeats = [(batch * "séq len" + 1) floordiv 2, 3], strides = [8, -1], vectorized = [7], offset = 3>} : tensor<*xf32>
    %picked = npu.if %p : tensor<*xf32> {
      %leaky = npu.leaky_relu %tile {alpha = 0.25} : tensor<*xf32>
      npu.yield %leaky
    }, {
      npu.yield %tile
    }
    %narrow = npu.cast %bias {mode = "rint", saturate = true} : tensor<2xbf16>
    %result = npu.identity %narrow : tensor<*xbf16>
    func.return %pair, %picked, %result : tensor<*xf32>, tensor<*xf32>, tensor<*xbf16>
  }
}
