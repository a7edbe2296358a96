builtin.module attributes {npu.opset = 18 : i64, onnx.ir_version = 8 : i64, onnx.opsets = [["com.microsoft", 1 : i64]]} {
  func.func @main(%0: tensor<?x3xf32, #npu.dims<n>> {npu.name = "x"}) -> (tensor<2x1x3xf32> {npu.name = "rows"}, tensor<2xi64> {npu.name = "size"}) attributes {onnx.name = "g"} {
    %1 = npu.opaque %0 {op_type = "Gelu", domain = "com.microsoft"} : tensor<1x3xf32> loc(""("g"))
    %2 = npu.hard_swish %1 : tensor<1x3xf32> loc(""("h"))
    %3 = npu.constant dense<2> : tensor<i64> loc(""("two"))
    %4 = npu.loop %3 : tensor<2x1x3xf32> {
    ^bb0(%5: tensor<i64>, %6: tensor<i1>):
      %7 = npu.identity %6 : tensor<i1> loc(""("d"))
      %8 = npu.composite %2 {op_type = "Mish"} : tensor<1x3xf32> {
      ^bb0(%9: tensor<1x3xf32>):
        %10 = npu.softplus %9 : tensor<1x3xf32> loc(""("Softplus_X"))
        %11 = npu.tanh %10 : tensor<1x3xf32> loc(""("TanHSoftplusX"))
        %12 = npu.mul %9, %11 : tensor<1x3xf32> loc(""("Y"))
        npu.yield %12
      } loc(""("row"))
      npu.yield %7, %8 {onnx.name = "b", onnx.inputs = ["i", "c"]}
    } loc(""("rows"))
    %13 = npu.composite %2 {op_type = "MeanVarianceNormalization", parameters = {axes = [1 : i64]}} : tensor<1x3xf32> {
    ^bb0(%14: tensor<1x3xf32>):
      %15 = npu.constant dense<2.0> {onnx.constant_node} : tensor<f32> loc(""("Exponent"))
      %16 = npu.constant dense<1.0e-09> {onnx.constant_node} : tensor<f32> loc(""("Epsilon"))
      %17 = npu.constant dense<[1]> {onnx.constant_node} : tensor<1xi64> loc(""("axes"))
      %18 = npu.reduce_mean %14, %17 : tensor<1x1xf32> loc(""("X_RM"))
      %19 = npu.pow %18, %15 : tensor<1x1xf32> loc(""("EX_squared"))
      %20 = npu.pow %14, %15 : tensor<1x3xf32> loc(""("X_squared"))
      %21 = npu.reduce_mean %20, %17 : tensor<1x1xf32> loc(""("E_Xsquared"))
      %22 = npu.sub %21, %19 : tensor<1x1xf32> loc(""("Variance"))
      %23 = npu.sqrt %22 : tensor<1x1xf32> loc(""("STD"))
      %24 = npu.sub %14, %18 : tensor<1x3xf32> loc(""("X_variance"))
      %25 = npu.add %23, %16 : tensor<1x1xf32> loc(""("Processed_STD"))
      %26 = npu.div %24, %25 : tensor<1x3xf32> loc(""("Y"))
      npu.yield %26
    } loc(""("m"))
    %27 = npu.shape %13 : tensor<2xi64> loc(""("size"))
    func.return %4, %27 : tensor<2x1x3xf32>, tensor<2xi64>
  }
}

