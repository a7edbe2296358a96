"builtin.module"() ({
  "func.func"() <{sym_name = "flattening_softmax", function_type = (tensor<2x2x3xf32>) -> tensor<2x2x3xf32>}> ({
  ^bb0(%x: tensor<2x2x3xf32>):
    %y = "npu.softmax"(%x) <{axis = 1 : i64, flattens = true}> : (tensor<2x2x3xf32>) -> tensor<2x2x3xf32>
    "func.return"(%y) : (tensor<2x2x3xf32>) -> ()
  }) : () -> ()
  "func.func"() <{sym_name = "flattening_log_softmax", function_type = (tensor<2x2x3xf32>) -> tensor<2x2x3xf32>}> ({
  ^bb0(%x: tensor<2x2x3xf32>):
    %y = "npu.log_softmax"(%x) <{axis = 1 : i64, flattens = true}> : (tensor<2x2x3xf32>) -> tensor<2x2x3xf32>
    "func.return"(%y) : (tensor<2x2x3xf32>) -> ()
  }) : () -> ()
  "func.func"() <{sym_name = "flattening_hardmax", function_type = (tensor<2x2x3xf32>) -> tensor<2x2x3xf32>}> ({
  ^bb0(%x: tensor<2x2x3xf32>):
    %y = "npu.hardmax"(%x) <{axis = 1 : i64, flattens = true}> : (tensor<2x2x3xf32>) -> tensor<2x2x3xf32>
    "func.return"(%y) : (tensor<2x2x3xf32>) -> ()
  }) : () -> ()
}) : () -> ()

