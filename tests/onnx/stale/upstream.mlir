builtin.module attributes {npu.opset = 17 : i64, onnx.ir_version = 8 : i64, onnx.opsets = [["com.microsoft", 1 : i64]]} {
  func.func @main(%0: tensor<?x3xf32, #npu.dims<n>> {npu.name = "x"}) -> (tensor<2xi64> {npu.name = "size"}, tensor<1x6xf32> {npu.name = "y"}) attributes {onnx.name = "g"} {
    %1 = npu.neg %0 : tensor<1x3xf32> loc(""("a"))
    %2 = npu.shape %1 : tensor<2xi64> loc(""("size"))
    %3 = npu.opaque %0 {op_type = "Gelu", domain = "com.microsoft"} : tensor<1x3xf32> loc(""("g"))
    %4 = npu.concat %1, %3 {axis = 1} : tensor<1x6xf32> loc(""("y"))
    func.return %2, %4 : tensor<2xi64>, tensor<1x6xf32>
  }
}

