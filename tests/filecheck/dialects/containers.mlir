// RUN: NPU_ROUNDTRIP
// RUN: npu-opt %s -p npu-infer-shapes | filecheck %s

// CHECK-LABEL: @lists
func.func @lists(%x: tensor<2x3xf32>) -> (tensor<*xf32>, tensor<*xi64>) {
  %pair = npu.sequence_construct %x, %x : !npu.sequence<f32>
  %negated = npu.sequence_map %pair : !npu.sequence<f32> {
  ^bb0(%item: tensor<*xf32>):
    %minus = npu.neg %item : tensor<*xf32>
    npu.yield %minus
  }
  // CHECK: npu.concat_from_sequence %negated {axis = 0} : tensor<{{.*}}xf32
  %joined = npu.concat_from_sequence %negated {axis = 0} : tensor<*xf32>
  %empty = npu.sequence_empty {dtype = 1} : !npu.sequence<f32>
  // CHECK: npu.sequence_length %empty : tensor<i64>
  %length = npu.sequence_length %empty : tensor<*xi64>
  func.return %joined, %length : tensor<*xf32>, tensor<*xi64>
}

// CHECK-LABEL: @optionals
func.func @optionals(%maybe: !npu.optional<f32>) -> (tensor<*xf32>, tensor<*xi1>) {
  // CHECK: npu.optional_get_element %maybe : tensor<*xf32>
  %held = npu.optional_get_element %maybe : tensor<*xf32>
  // CHECK: npu.optional_has_element %maybe : tensor<i1>
  %has = npu.optional_has_element %maybe : tensor<*xi1>
  func.return %held, %has : tensor<*xf32>, tensor<*xi1>
}
