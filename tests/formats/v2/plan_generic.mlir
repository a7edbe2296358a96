"builtin.module"() ({
  "func.func"() <{sym_name = "plan", function_type = (tensor<2x8xf32>) -> tensor<4x8xf32>}> ({
  ^bb0(%x: tensor<2x8xf32>):
    %a = "npu.neg"(%x) {npu.offsets = [0 : i64]} : (tensor<2x8xf32>) -> tensor<2x8xf32>
    %b = "npu.relu"(%a) {npu.offsets = [0 : i64]} : (tensor<2x8xf32>) -> tensor<2x8xf32>
    %c = "npu.abs"(%x) {npu.offsets = [64 : i64]} : (tensor<2x8xf32>) -> tensor<2x8xf32>
    %both = "npu.concat"(%b, %c) <{axis = 0 : i64}> {npu.offsets = [0 : i64]} : (tensor<2x8xf32>, tensor<2x8xf32>) -> tensor<4x8xf32>
    %y = "npu.add"(%both, %both) : (tensor<4x8xf32>, tensor<4x8xf32>) -> tensor<4x8xf32>
    "func.return"(%y) : (tensor<4x8xf32>) -> ()
  }) {npu.memory_plan = {arena_bytes = 128 : i64, alignment = 32 : i64, row_elements = 6144 : i64}} : () -> ()
}) : () -> ()
