// How many casts each graph has on each device.
// RUN: npu-opt %s --device ascend910b | filecheck %s --check-prefixes CHECK,A910B
// RUN: xdsl-opt %s -p 'npu-auto-cast{device=ascend950}' | filecheck %s --check-prefixes CHECK,A950
// RUN: npu-opt %s -p 'npu-auto-cast{device=kirin9030 strict=true}' | filecheck %s --check-prefixes CHECK,KIRIN
// RUN: npu-opt %s --device ascend910b --no-excess-precision | filecheck %s --check-prefixes CHECK,ROUNDED

!bf16 = tensor<4x4xbf16>
!f16 = tensor<4x4xf16>
!f32 = tensor<4x4xf32>
!i32 = tensor<4x4xi32>

// CHECK-LABEL: @add(
// CHECK-COUNT-3: npu.cast
// CHECK-NOT: npu.cast
// CHECK: func.return
func.func @add(%a: !bf16, %b: !bf16) -> !bf16 {
  %r = npu.add %a, %b : !bf16
  func.return %r : !bf16
}

// CHECK-LABEL: @add_twice(
// A910B-COUNT-3: npu.cast
// A950-COUNT-3: npu.cast
// KIRIN-COUNT-3: npu.cast
// ROUNDED-COUNT-5: npu.cast
// CHECK-NOT: npu.cast
// CHECK: func.return
func.func @add_twice(%a: !bf16, %b: !bf16) -> !bf16 {
  %t = npu.add %a, %b : !bf16
  %r = npu.add %t, %t : !bf16
  func.return %r : !bf16
}

// CHECK-LABEL: @fmod(
// A910B-COUNT-3: npu.cast
// ROUNDED-COUNT-3: npu.cast
// CHECK-NOT: npu.cast
// CHECK: func.return
func.func @fmod(%a: !f16, %b: !f16) -> !f16 {
  %r = npu.mod %a, %b {fmod = 1} : !f16
  func.return %r : !f16
}

// CHECK-LABEL: @log(
// A910B-COUNT-2: npu.cast
// KIRIN-COUNT-2: npu.cast
// ROUNDED-COUNT-2: npu.cast
// CHECK-NOT: npu.cast
// CHECK: func.return
func.func @log(%a: !bf16) -> !bf16 {
  %r = npu.log %a : !bf16
  func.return %r : !bf16
}

// CHECK-LABEL: @add_f16(
// A910B-COUNT-3: npu.cast
// A950-COUNT-3: npu.cast
// ROUNDED-COUNT-3: npu.cast
// CHECK-NOT: npu.cast
// CHECK: func.return
func.func @add_f16(%a: !f16, %b: !f16) -> !f16 {
  %r = npu.add %a, %b : !f16
  func.return %r : !f16
}

// CHECK-LABEL: @mat_mul(
// CHECK-NOT: npu.cast
// CHECK: func.return
func.func @mat_mul(%a: !bf16, %b: !bf16) -> !bf16 {
  %r = npu.mat_mul %a, %b : !bf16
  func.return %r : !bf16
}

// CHECK-LABEL: @i32_to_f16(
// A910B-COUNT-1: npu.cast
// A950-COUNT-2: npu.cast
// KIRIN-COUNT-1: npu.cast
// ROUNDED-COUNT-1: npu.cast
// CHECK-NOT: npu.cast
// CHECK: func.return
func.func @i32_to_f16(%a: !i32) -> !f16 {
  %r = npu.cast %a : !f16
  func.return %r : !f16
}

// CHECK-LABEL: @f16_to_bf16(
// CHECK-NEXT: %0 = npu.cast %a : tensor<4x4xf32>
// CHECK-NEXT: %r = npu.cast %0 : tensor<4x4xbf16>
// CHECK-NOT: npu.cast
// CHECK: func.return
func.func @f16_to_bf16(%a: !f16) -> !bf16 {
  %r = npu.cast %a : !bf16
  func.return %r : !bf16
}

// CHECK-LABEL: @authors_rounding(
// CHECK-COUNT-2: npu.cast
// CHECK-NOT: npu.cast
// CHECK: func.return
func.func @authors_rounding(%a: !f32) -> !f32 {
  %t = npu.cast %a : !bf16
  %r = npu.cast %t : !f32
  func.return %r : !f32
}

// CHECK-LABEL: @round_trip(
// CHECK-NOT: npu.cast
// CHECK: func.return
func.func @round_trip(%a: !f16) -> !f16 {
  %t = npu.cast %a : !f32
  %r = npu.cast %t : !f16
  func.return %r : !f16
}

// CHECK-LABEL: @legal_pair(
// CHECK-COUNT-1: npu.cast
// CHECK-NOT: npu.cast
// CHECK: func.return
func.func @legal_pair(%a: !bf16) -> !i32 {
  %t = npu.cast %a : !f32
  %r = npu.cast %t : !i32
  func.return %r : !i32
}

// CHECK-LABEL: @no_legal_pair(
// CHECK-COUNT-2: npu.cast
// CHECK-NOT: npu.cast
// CHECK: func.return
func.func @no_legal_pair(%a: !f16) -> !i32 {
  %t = npu.cast %a : !f32
  %r = npu.cast %t : !i32
  func.return %r : !i32
}
