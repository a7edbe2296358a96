// RUN: npu-opt %s --allow-unregistered-dialect -p npu-infer-shapes | filecheck %s --check-prefixes CHECK,SHAPES
// RUN: npu-opt %s --allow-unregistered-dialect --verify-each -O3 --dim n=2 --profile | filecheck %s --check-prefixes CHECK,OPT
// RUN: npu-opt %s --allow-unregistered-dialect --verify-each -O0 --device ascend910b --precision fp16 | filecheck %s --check-prefixes CHECK,CAST
// RUN: npu-opt %s --allow-unregistered-dialect --verify-each -p npu-form-loads,npu-analyze-loads | filecheck %s --check-prefixes CHECK,LOAD
// RUN: npu-opt %s --allow-unregistered-dialect -p npu-to-linalg | filecheck %s --check-prefixes CHECK,LINALG

// CHECK: func.func private @outside(tensor<?xbf16>) -> tensor<?xbf16>
func.func private @outside(tensor<?xbf16>) -> tensor<?xbf16>

// Nothing reads these, yet they stay, with their bits.
// CHECK-LABEL: @constants(
// CHECK: arith.constant dense<[0xff800000, 0x4996B438]> : tensor<2xf32>
// CHECK-NEXT: arith.constant dense<"0x0000000000000080"> : tensor<2xf32>
func.func @constants() {
  %hex = arith.constant dense<[0xFF800000, 1234567.0]> : tensor<2xf32>
  %zeros = arith.constant dense<[0.0, -0.0]> : tensor<2xf32>
  func.return
}

// CHECK-LABEL: @readers(
// SHAPES: %e = npu.exp %x : tensor<4xbf16>
// SHAPES-NEXT: tensor.cast %e : tensor<4xbf16> to tensor<?xbf16>
// CAST: npu.exp %{{.*}} : tensor<?xf32>
// LINALG: math.exp
// CHECK: %sum = arith.addf %[[E:.*]], %[[E]] : tensor<?xbf16>
// CHECK-NEXT: %size = tensor.dim %[[E]], %axis : tensor<?xbf16>
// CHECK-NEXT: %called = func.call @outside(%[[E]]) : (tensor<?xbf16>) -> tensor<?xbf16>
// CHECK-NEXT: "other.region"(%[[E]]) ({
// CHECK-NEXT: ^bb0(%arg: tensor<4xbf16>):
// SHAPES-NEXT: %inner = npu.sqrt %arg : tensor<4xbf16>
// SHAPES-NEXT: tensor.cast %inner : tensor<4xbf16> to tensor<*xbf16>
// CAST: npu.sqrt %{{.*}} : tensor<*xf32>
// LINALG: math.sqrt
// CHECK: "other.end"(%{{.*}}) : (tensor<*xbf16>) -> ()
// CHECK-NEXT: }) {kept} : (tensor<?xbf16>) -> ()
func.func @readers(%x: tensor<4xbf16>, %axis: index) {
  %e = npu.exp %x : tensor<?xbf16>
  %sum = arith.addf %e, %e : tensor<?xbf16>
  %size = tensor.dim %e, %axis : tensor<?xbf16>
  %called = func.call @outside(%e) : (tensor<?xbf16>) -> tensor<?xbf16>
  "other.region"(%e) ({
  ^bb0(%arg: tensor<4xbf16>):
    %inner = npu.sqrt %arg : tensor<*xbf16>
    "other.end"(%inner) : (tensor<*xbf16>) -> ()
  }) {kept} : (tensor<?xbf16>) -> ()
  func.return
}

// CHECK-LABEL: @loop(
// CHECK: scf.for %i = %step to %end step %step iter_args(%carried = %x) -> (tensor<?xbf16>) {
// OPT-NEXT: %b = npu.constant dense<[-1.0, -2.0]> : tensor<2xbf16>
// OPT-NEXT: %next = npu.add %carried, %b : tensor<2xbf16>
// OPT-NEXT: tensor.cast %next : tensor<2xbf16> to tensor<?xbf16>
// CAST: npu.add %{{.*}} : tensor<?xf32>
// LINALG: arith.addf
// CHECK: scf.yield %{{.*}} : tensor<?xbf16>
func.func @loop(%x: tensor<?xbf16>, %end: index, %step: index) -> tensor<?xbf16> {
  %r = scf.for %i = %step to %end step %step iter_args(%carried = %x) -> (tensor<?xbf16>) {
    %a = npu.constant dense<[1.0, 2.0]> : tensor<2xbf16>
    %b = npu.neg %a : tensor<?xbf16>
    %same = npu.identity %carried : tensor<?xbf16>
    %next = npu.add %same, %b : tensor<?xbf16>
    scf.yield %next : tensor<?xbf16>
  }
  func.return %r : tensor<?xbf16>
}

// CHECK-LABEL: @branches(
// CHECK: scf.if %c -> (tensor<?x?xf32>) {
// CAST-NEXT: npu.mat_mul %{{.*}} : tensor<?x?xf16>
// CHECK: scf.yield %{{.*}} : tensor<?x?xf32>
// CHECK-NEXT: } else {
// LOAD-NEXT: %turned = npu.load %w {{.*}}#npu.access<
// LOAD-NEXT: tensor.cast %turned : tensor<4x4xf32> to tensor<?x?xf32>
// CHECK: scf.yield %{{.*}} : tensor<?x?xf32>
func.func @branches(%w: tensor<4x4xf32>, %c: i1) -> tensor<?x?xf32> {
  %picked = scf.if %c -> (tensor<?x?xf32>) {
    %product = npu.mat_mul %w, %w : tensor<?x?xf32>
    scf.yield %product : tensor<?x?xf32>
  } else {
    %turned = npu.transpose %w : tensor<?x?xf32>
    scf.yield %turned : tensor<?x?xf32>
  }
  func.return %picked : tensor<?x?xf32>
}

// With two returns the signature can't follow either.
// CHECK-LABEL: @blocks(
// CHECK-SAME: -> tensor<?xf32> {
// OPT: %a = npu.neg %x after(%{{.*}}) : tensor<2xf32>
// OPT-NEXT: tensor.cast %a : tensor<2xf32> to tensor<?xf32>
// CHECK: cf.cond_br %c, ^{{.*}}(%{{.*}} : tensor<?xf32>), ^
// SHAPES: %b = npu.abs %x : tensor<?xf32, #npu.dims<n>>
// SHAPES-NEXT: tensor.cast %b : tensor<?xf32, #npu.dims<n>> to tensor<?xf32>
func.func @blocks(%x: tensor<?xf32, #npu.dims<n>>, %c: i1) -> tensor<?xf32> {
  %a = npu.neg %x : tensor<?xf32>
  cf.cond_br %c, ^left(%a : tensor<?xf32>), ^right
^left(%given: tensor<?xf32>):
  func.return %given : tensor<?xf32>
^right:
  %b = npu.abs %x : tensor<?xf32>
  func.return %b : tensor<?xf32>
}
