// RUN: npu-opt %s --precision fp16 | filecheck %s
// RUN: xdsl-opt %s -p npu-mixed-precision,npu-mixed-precision | filecheck %s

!f32 = tensor<2x2xf32>

// CHECK-LABEL: @matrix_ops_go_narrow(%x: tensor<2x2xf32>) -> tensor<2x2xf32>
// CHECK-NEXT: %w = npu.constant dense<{{.*}}> : tensor<2x2xf16>
// CHECK-NEXT: %0 = npu.cast %x : tensor<2x2xf16>
// CHECK-NEXT: %a = npu.mat_mul %0, %w : tensor<2x2xf16>
// CHECK-NEXT: %b = npu.relu %a : tensor<2x2xf16>
// CHECK-NEXT: %c = npu.mat_mul %b, %0 : tensor<2x2xf16>
// CHECK-NEXT: %1 = npu.cast %c : tensor<2x2xf32>
// CHECK-NEXT: %d = npu.softmax %1 : tensor<2x2xf32>
// CHECK-NEXT: func.return %d
func.func @matrix_ops_go_narrow(%x: !f32) -> !f32 {
  %w = npu.constant dense<[[0.5, 1.0], [2.0, 0.25]]> : !f32
  %a = npu.mat_mul %x, %w : !f32
  %b = npu.relu %a : !f32
  %c = npu.mat_mul %b, %x : !f32
  %d = npu.softmax %c : !f32
  func.return %d : !f32
}

// CHECK-LABEL: @cast_where_it_is_smallest(
// CHECK: %a = npu.gather %table, %rows : tensor<2x2xf32>
// CHECK-NEXT: %0 = npu.cast %a : tensor<2x2xf16>
// CHECK: %c = npu.gather %b, %row : tensor<2xf16>
// CHECK-NEXT: npu.cast %c : tensor<2xf32>
func.func @cast_where_it_is_smallest(%table: tensor<99x2xf32>, %rows: tensor<2xi64>, %row: tensor<i64>) -> tensor<2xf32> {
  %a = npu.gather %table, %rows : !f32
  %b = npu.mat_mul %a, %a : !f32
  %c = npu.gather %b, %row : tensor<2xf32>
  func.return %c : tensor<2xf32>
}

// CHECK-LABEL: @no_constant_is_clamped(
// CHECK-NEXT: %huge = npu.constant dense<100000.0> : tensor<2x2xf32>
// CHECK-NEXT: %tiny = npu.constant dense<1.0e-09> : tensor<2x2xf32>
// CHECK-NOT: f16
// CHECK: func.return
func.func @no_constant_is_clamped(%x: !f32) -> (!f32, !f32) {
  %huge = npu.constant dense<100000.0> : !f32
  %tiny = npu.constant dense<1.0e-09> : !f32
  %a = npu.mat_mul %x, %huge : !f32
  %b = npu.mat_mul %x, %tiny : !f32
  func.return %a, %b : !f32, !f32
}

// CHECK-LABEL: @position_angles(
// CHECK-NOT: f16
// CHECK: %b = npu.sin %angles : tensor<2x2xf32>
// CHECK: npu.mat_mul {{.*}} : tensor<2x2xf16>
func.func @position_angles(%positions: tensor<2x1xi64>) -> !f32 {
  %rates = npu.constant dense<[[1.0, 0.01]]> : tensor<1x2xf32>
  %a = npu.cast %positions : tensor<2x1xf32>
  %angles = npu.mat_mul %a, %rates : !f32
  %b = npu.sin %angles : !f32
  %c = npu.mat_mul %b, %b : !f32
  func.return %c : !f32
}

// CHECK-LABEL: @authors_casts(
// CHECK-NEXT: %b = npu.mat_mul %x, %x : tensor<2x2xf16>
// CHECK-NEXT: %c = npu.cast %b : tensor<2x2xbf16>
func.func @authors_casts(%x: tensor<2x2xf16>) -> tensor<2x2xbf16> {
  %a = npu.cast %x : !f32
  %b = npu.mat_mul %a, %a : !f32
  %c = npu.cast %b : tensor<2x2xbf16>
  func.return %c : tensor<2x2xbf16>
}

// CHECK-LABEL: @exact_round_trip(
// CHECK: %a = npu.mat_mul %0, %0 : tensor<2x2xf16>
// CHECK-NEXT: %d = npu.relu %a : tensor<2x2xf16>
func.func @exact_round_trip(%x: !f32) -> !f32 {
  %a = npu.mat_mul %x, %x : !f32
  %b = npu.cast %a : tensor<2x2xf64>
  %c = npu.cast %b : !f32
  %d = npu.relu %c : !f32
  %e = npu.mat_mul %d, %d : !f32
  func.return %e : !f32
}

// CHECK-LABEL: @control_edges(
// CHECK: %w = npu.constant dense<0.5> after(%start) : tensor<2x2xf16>
// CHECK: npu.mat_mul %0, %w after(%ready) : tensor<2x2xf16>
func.func @control_edges(%x: !f32) -> !f32 {
  %start = npu.start_of_sequence : !npu.token
  %ready = npu.after_all %x : !npu.token
  %w = npu.constant dense<0.5> after(%start) : !f32
  %a = npu.mat_mul %x, %w after(%ready) : !f32
  func.return %a : !f32
}

// CHECK-LABEL: @foreign_ops(
// CHECK: %a = npu.mat_mul %0, %0 : tensor<2x2xf16>
// CHECK-NEXT: %1 = npu.cast %a : tensor<2x2xf32>
// CHECK-NEXT: %b = arith.addf %1, %x : tensor<2x2xf32>
// CHECK-NEXT: %c = npu.opaque %1 {{.*}} : tensor<2x2xf32>
func.func @foreign_ops() -> (!f32, !f32) {
  %x = "test.op"() : () -> !f32
  %a = npu.mat_mul %x, %x : !f32
  %b = arith.addf %a, %x : !f32
  %c = npu.opaque %a {op_type = "Custom", domain = "acme", npu.proven_shapes} : !f32
  func.return %b, %c : !f32, !f32
}
