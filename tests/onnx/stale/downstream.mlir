builtin.module attributes {npu.opset = 17 : i64, onnx.ir_version = 8 : i64, onnx.opsets = [["com.microsoft", 1 : i64]]} {
  func.func @main(%0: tensor<?x3xf32, #npu.dims<n>> {npu.name = "x"}) -> (tensor<1x3xf32> {npu.name = "y"}, tensor<2xi64> {npu.name = "size"}) attributes {onnx.name = "g"} {
    %1 = npu.opaque %0 {op_type = "Gelu", domain = "com.microsoft"} : tensor<1x3xf32> loc(""("g"))
    %2 = npu.neg %1 : tensor<1x3xf32> loc(""("y"))
    %3 = npu.shape %2 : tensor<2xi64> loc(""("size"))
    func.return %2, %3 : tensor<1x3xf32>, tensor<2xi64>
  }
}

