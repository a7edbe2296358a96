func.func @lists(%x: tensor<2x3xf32>, %i: tensor<i64>) -> (tensor<*xf32>, tensor<*xf32>, tensor<i64>) {
  %columns = npu.split_to_sequence %x {axis = 1, keepdims = 0} : !npu.sequence<f32>
  %picked = npu.sequence_at %columns, %i : tensor<*xf32>
  %fewer = npu.sequence_erase %columns, %i : !npu.sequence<f32>
  %negated = npu.sequence_map %fewer : !npu.sequence<f32> {
  ^bb0(%column: tensor<*xf32>):
    %minus = npu.neg %column : tensor<*xf32>
    npu.yield %minus
  }
  %stack = npu.concat_from_sequence %negated {axis = 0, new_axis = 1} : tensor<*xf32>
  %empty = npu.sequence_empty {dtype = 1} : !npu.sequence<f32>
  %single = npu.sequence_insert %empty, %picked : !npu.sequence<f32>
  %length = npu.sequence_length %single : tensor<i64>
  func.return %picked, %stack, %length : tensor<*xf32>, tensor<*xf32>, tensor<i64>
}
func.func @optionals(%x: tensor<2xf32>) -> (tensor<*xf32>, tensor<i1>) {
  %pair = npu.sequence_construct %x, %x : !npu.sequence<f32>
  %some = npu.optional %pair : !npu.optional<!npu.sequence<f32>>
  %held = npu.optional_get_element %some : !npu.sequence<f32>
  %joined = npu.concat_from_sequence %held {axis = 0} : tensor<*xf32>
  %nothing = npu.optional {type = tensor<*xf32>} : !npu.optional<f32>
  %has = npu.optional_has_element %nothing : tensor<i1>
  func.return %joined, %has : tensor<*xf32>, tensor<i1>
}
func.func private @after_an_unknown_op(%x: tensor<2xf32>) -> tensor<*x!npu.unknown> {
  %odd = npu.opaque %x {op_type = "Odd", domain = "acme"} : tensor<*x!npu.unknown>
  %y = npu.relu %odd : tensor<*x!npu.unknown>
  func.return %y : tensor<*x!npu.unknown>
}
