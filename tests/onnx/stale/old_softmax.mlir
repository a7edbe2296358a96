builtin.module attributes {npu.opset = 11 : i64, onnx.ir_version = 6 : i64, onnx.opsets = [["com.microsoft", 1 : i64]]} {
  func.func @main(%0: tensor<?x3xf32, #npu.dims<n>> {npu.name = "x"}) -> (tensor<1x3xf32> {npu.name = "y"}) attributes {onnx.name = "g"} {
    %1 = npu.opaque %0 {op_type = "Gelu", domain = "com.microsoft"} : tensor<1x3xf32> loc(""("g"))
    %2 = npu.softmax %1 {axis = 1} : tensor<1x3xf32> loc(""("y"))
    func.return %2 : tensor<1x3xf32>
  }
}

