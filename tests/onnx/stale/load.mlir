builtin.module attributes {npu.opset = 17 : i64, onnx.ir_version = 8 : i64, onnx.opsets = [["com.microsoft", 1 : i64]]} {
  func.func @main(%0: tensor<?x3xf32, #npu.dims<n>> {npu.name = "x"}) -> (tensor<2x?xf32, #npu.dims<m>> {npu.name = "y"}) attributes {onnx.name = "g"} {
    %1 = npu.opaque %0 {op_type = "Gelu", domain = "com.microsoft"} : tensor<?x3xf32, #npu.dims<m>> loc(""("g"))
    %2 = npu.load %1 {layout = #npu.layout<axes = [0, 1], repeats = [2, m], strides = [1, 3], vectorized = [0, 1], offset = 1>, npu.nodes = ["s", "y"]} : tensor<2x?xf32, #npu.dims<m>> loc(""("y"))
    func.return %2 : tensor<2x?xf32, #npu.dims<m>>
  }
}

