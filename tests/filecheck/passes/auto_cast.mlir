// RUN: npu-opt %s -p 'npu-auto-cast{device=ascend910b}' | filecheck %s --check-prefixes CHECK,NAMED
// RUN: xdsl-opt %s -p 'npu-auto-cast{device=ascend910b},npu-auto-cast{device=ascend910b},npu-check-device{device=ascend910b}' | filecheck %s

!bf16 = tensor<4xbf16>
!f16 = tensor<4xf16>
!f32 = tensor<4xf32>

// CHECK-LABEL: @widened_once(
// CHECK-NEXT: %0 = npu.cast %x : tensor<4xf32>
// CHECK-NEXT: %a = npu.exp %0 : tensor<4xf32>
// CHECK-NEXT: %b = npu.mul %0, %a : tensor<4xf32>
// CHECK-NEXT: %1 = npu.cast %b : tensor<4xbf16>
// CHECK-NEXT: %c = npu.tanh %1 : tensor<4xbf16>
func.func @widened_once(%x: !bf16) -> !bf16 {
  %a = npu.exp %x : !bf16
  %b = npu.mul %x, %a : !bf16
  %c = npu.tanh %b : !bf16
  func.return %c : !bf16
}

// CHECK-LABEL: @only_floats_change(
// CHECK-NEXT: %0 = npu.cast %x : tensor<4xf32>
// CHECK-NEXT: %a = npu.where %flags, %0, %0 : tensor<4xf32>
// CHECK-NEXT: %b = npu.arg_max %a : tensor<1xi64>
// CHECK-NEXT: func.return %b
func.func @only_floats_change(%x: !bf16, %flags: tensor<4xi1>) -> tensor<1xi64> {
  %a = npu.where %flags, %x, %x : !bf16
  %b = npu.arg_max %a : tensor<1xi64>
  func.return %b : tensor<1xi64>
}

// CHECK-LABEL: @composite(
// CHECK: npu.softmax %0 : tensor<4xf32>
func.func @composite(%x: !f16) -> !f16 {
  %a = npu.softmax %x : !f16
  func.return %a : !f16
}

// CHECK-LABEL: @scatters(
// CHECK-NEXT: %a = npu.scatter_elements %x, %at, %x : tensor<4xf16>
// CHECK: %b = npu.scatter_elements %0, %at, %0 {reduction = "add"} : tensor<4xf32>
func.func @scatters(%x: !f16, %at: tensor<4xi64>) -> (!f16, !f16) {
  %a = npu.scatter_elements %x, %at, %x : !f16
  %b = npu.scatter_elements %x, %at, %x {reduction = "add"} : !f16
  func.return %a, %b : !f16, !f16
}

// One cast before the expansion converts fewer bytes than one after it.
// CHECK-LABEL: @moved_across_data_movement(
// CHECK: %0 = npu.cast %x : tensor<4xf32>
// CHECK-NEXT: %a = npu.expand %0, %shape : tensor<64x4xf32>
// CHECK-NEXT: %b = npu.neg %a : tensor<64x4xf32>
// CHECK-NEXT: %c = npu.gather %b, %row : tensor<4xf32>
// CHECK-NEXT: %1 = npu.cast %c : tensor<4xbf16>
func.func @moved_across_data_movement(%x: !bf16, %row: tensor<i64>) -> !bf16 {
  %shape = npu.constant dense<[64, 4]> : tensor<2xi64>
  %a = npu.expand %x, %shape : tensor<64x4xbf16>
  %b = npu.neg %a : tensor<64x4xbf16>
  %c = npu.gather %b, %row : !bf16
  func.return %c : !bf16
}

// CHECK-LABEL: @authors_rounding_between_promoted_ops(
// CHECK: %a = npu.neg %0 : tensor<4xf32>
// CHECK-NEXT: %narrow = npu.cast %a : tensor<4xf16>
// CHECK-NEXT: %[[WIDE:.*]] = npu.cast %narrow : tensor<4xf32>
// CHECK-NEXT: %b = npu.neg %[[WIDE]] : tensor<4xf32>
func.func @authors_rounding_between_promoted_ops(%x: !bf16) -> !f16 {
  %a = npu.neg %x : !bf16
  %wide = npu.cast %a : !f32
  %narrow = npu.cast %wide : !f16
  %b = npu.neg %narrow : !f16
  func.return %b : !f16
}

// Through f32 it would be rounded twice.
// CHECK-LABEL: @left_to_the_host(
// CHECK-NEXT: %a = npu.cast %x : tensor<4xbf16>
func.func @left_to_the_host(%x: tensor<4xi32>) -> !bf16 {
  %a = npu.cast %x : !bf16
  func.return %a : !bf16
}

// CHECK-LABEL: @route_keeps_the_mode(
// CHECK-NEXT: %0 = npu.cast %x : tensor<4xf32>
// CHECK-NEXT: %a = npu.cast %0 {mode = "floor", saturate = true} : tensor<4xf16>
func.func @route_keeps_the_mode(%x: !bf16) -> !f16 {
  %a = npu.cast %x {mode = "floor", saturate = true} : !f16
  func.return %a : !f16
}

// Saturation turns an infinity into the largest number, so this is no round trip.
// CHECK-LABEL: @saturation_stays(
// CHECK-NEXT: %a = npu.cast %x : tensor<4xf32>
// CHECK-NEXT: %b = npu.cast %a {saturate = true} : tensor<4xf16>
func.func @saturation_stays(%x: !f16) -> !f16 {
  %a = npu.cast %x : !f32
  %b = npu.cast %a {saturate = true} : !f16
  func.return %b : !f16
}

// CHECK-LABEL: @no_dead_cast(
// CHECK-NEXT: func.return
func.func @no_dead_cast(%x: !f16) {
  %a = npu.cast %x : !f32
  %b = npu.cast %a : !bf16
  func.return
}

// CHECK-LABEL: @result_is_a_copy(
// CHECK-NEXT: %a = npu.transpose %x
// CHECK-NEXT: %c = npu.identity %a
// CHECK-NEXT: %d = npu.transpose %c
// CHECK-NEXT: %e = npu.tanh %x
// CHECK-NEXT: func.return %d, %e
func.func @result_is_a_copy(%x: !f16) -> (!f16, !f16) {
  %a = npu.transpose %x : !f16
  %b = npu.cast %a : !f32
  %c = npu.cast %b : !f16
  %d = npu.transpose %c : !f16
  %e = npu.tanh %x : !f16
  %f = npu.cast %e : !f32
  %g = npu.cast %f : !f16
  func.return %d, %g : !f16, !f16
}

// CHECK-LABEL: @hints(
// CHECK-NEXT: npu.cast %x {npu.scope = "block0", npu.tile_shape = [8 : i64, 16 : i64]} : tensor<2x4xf32>
// NAMED-SAME: loc("adder")
// CHECK-NEXT: npu.cast %y {npu.scope = "block0", npu.tile_shape = [16 : i64]} : tensor<4xf32>
// CHECK-NEXT: npu.add
// CHECK-NEXT: npu.cast %a {npu.scope = "block0", npu.tile_shape = [8 : i64, 16 : i64]} : tensor<2x4xbf16>
// NAMED-SAME: loc("adder")
func.func @hints(%x: tensor<2x4xbf16>, %y: !bf16) -> tensor<2x4xbf16> {
  %a = npu.add %x, %y {npu.scope = "block0", npu.tile_shape = [1, 8, 16]} : tensor<2x4xbf16> loc("adder")
  func.return %a : tensor<2x4xbf16>
}

// CHECK-LABEL: @control_edges(
// CHECK: %c = npu.tanh %x after(%start) :
// CHECK: %d = npu.neg %0 after(%done) : tensor<4xf32>
func.func @control_edges(%x: !f16) -> (!f16, !f16) {
  %start = npu.start_of_sequence : !npu.token
  %a = npu.cast %x after(%start) : !f32
  %b = npu.cast %a : !f16
  %c = npu.tanh %b : !f16
  %done = npu.after_all %c : !npu.token
  %d = npu.neg %x after(%done) : !f16
  func.return %c, %d : !f16, !f16
}

// CHECK-LABEL: @regions(
// CHECK-NEXT: %0 = npu.cast %x : tensor<4xf32>
// CHECK-NEXT: %r = npu.if %flag : tensor<4xbf16> {
// CHECK-NEXT: %a = npu.neg %0 : tensor<4xf32>
// CHECK-NEXT: %1 = npu.cast %a : tensor<4xbf16>
// CHECK-NEXT: npu.yield %1
// CHECK: %b = npu.abs %0 : tensor<4xf32>
func.func @regions(%x: !bf16, %flag: tensor<i1>) -> !bf16 {
  %r = npu.if %flag : !bf16 {
    %a = npu.neg %x : !bf16
    npu.yield %a
  } {
    %b = npu.abs %x : !bf16
    npu.yield %b
  }
  func.return %r : !bf16
}

// CHECK-LABEL: @foreign_ops(
// CHECK-NEXT: %x = "test.op"() : () -> tensor<4xbf16>
// CHECK-NEXT: %0 = npu.cast %x : tensor<4xf32>
// CHECK-NEXT: %a = npu.neg %0 : tensor<4xf32>
// CHECK-NEXT: %1 = npu.cast %a : tensor<4xbf16>
// CHECK-NEXT: %b = arith.addf %1, %x : tensor<4xbf16>
func.func @foreign_ops() -> !bf16 {
  %x = "test.op"() : () -> !bf16
  %a = npu.neg %x : !bf16
  %b = arith.addf %a, %x : !bf16
  func.return %b : !bf16
}

// CHECK-LABEL: @blocks(
// CHECK: %a = npu.neg %0 : tensor<4xf32>
// CHECK-NEXT: %1 = npu.cast %a : tensor<4xbf16>
// CHECK-NEXT: cf.br ^{{.*}}(%1 : tensor<4xbf16>)
// CHECK: %2 = npu.cast %y : tensor<4xf32>
// CHECK-NEXT: %b = npu.add %a, %2 : tensor<4xf32>
func.func @blocks(%x: !bf16) -> !bf16 {
  %a = npu.neg %x : !bf16
  cf.br ^next(%a : !bf16)
^next(%y: !bf16):
  %b = npu.add %a, %y : !bf16
  func.return %b : !bf16
}
