"builtin.module"() ({
  "func.func"() <{sym_name = "kernel", function_type = (tensor<2x3xf32>, tensor<3x2xf32>) -> (tensor<2x2xf32>, tensor<4xf32>)}> ({
  ^bb0(%x: tensor<2x3xf32>, %w: tensor<3x2xf32>):
    %start = "npu.start_of_sequence"() : () -> !npu.token
    %y, %flat = "npu.kernel"(%x, %w, %start) ({
    ^bb0(%a: tensor<2x3xf32>, %b: tensor<3x2xf32>):
      %product = "npu.mat_mul"(%a, %b) : (tensor<2x3xf32>, tensor<3x2xf32>) -> tensor<2x2xf32> loc("product"("p"))
      %positive = "npu.relu"(%product) : (tensor<2x2xf32>) -> tensor<2x2xf32> loc("relu"("r"))
      %shape = "npu.constant"() <{value = #npu.dense<[4] : tensor<1xi64>>}> : () -> tensor<1xi64>
      %row = "npu.reshape"(%positive, %shape) : (tensor<2x2xf32>, tensor<1xi64>) -> tensor<4xf32>
      "npu.yield"(%product, %row) : (tensor<2x2xf32>, tensor<4xf32>) -> ()
    }) : (tensor<2x3xf32>, tensor<3x2xf32>, !npu.token) -> (tensor<2x2xf32>, tensor<4xf32>)
    "func.return"(%y, %flat) : (tensor<2x2xf32>, tensor<4xf32>) -> ()
  }) : () -> ()
}) : () -> ()

