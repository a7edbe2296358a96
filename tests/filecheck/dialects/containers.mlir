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

// CHECK-LABEL: @read_and_wrapped
func.func @read_and_wrapped(%s: !npu.sequence<f32>, %i: tensor<i64>) {
  // CHECK-NEXT: %fewer = npu.sequence_erase %s, %i : !npu.sequence<f32>
  %fewer = npu.sequence_erase %s, %i : !npu.sequence<f32>
  // CHECK-NEXT: %item = npu.sequence_at %fewer, %i : tensor<*xf32>
  %item = npu.sequence_at %fewer, %i : tensor<*xf32>
  // CHECK-NEXT: %some = npu.optional %item : !npu.optional<f32>
  %some = npu.optional %item : !npu.optional<f32>
  func.return
}
