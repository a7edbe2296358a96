// RUN: xdsl-opt %s -p canonicalize | npu-opt | filecheck %s --check-prefixes CHECK,CANON,DEAD
// RUN: xdsl-opt %s -p cse | npu-opt | filecheck %s --check-prefixes CHECK,CSE
// RUN: xdsl-opt %s -p dce | npu-opt | filecheck %s --check-prefixes CHECK,DEAD
// RUN: xdsl-opt %s -p shape-inference | npu-opt | filecheck %s --check-prefixes CHECK,SHAPES

// CHECK-LABEL: @folds(
// CANON-SAME: -> tensor<2xf32> {
// CANON-NEXT: %sum = npu.constant dense<[4.0, 5.0]> after(%t) : tensor<2xf32>
// CANON-NEXT: func.return %sum
// SHAPES-SAME: -> tensor<2xf32> {
// SHAPES: %sum = npu.add %a, %b : tensor<2xf32>
func.func @folds(%t: !npu.token) -> tensor<*xf32> {
  %a = npu.constant dense<[1.0, 2.0]> after(%t) : tensor<2xf32>
  %b = npu.constant dense<3.0> : tensor<f32>
  %sum = npu.add %a, %b : tensor<*xf32>
  func.return %sum : tensor<*xf32>
}

// Constants merge only if their bits and their tokens are the same.
// CHECK-LABEL: @same_constants(
// CSE: "test.op"(%a, %b, %a, %d, %e)
func.func @same_constants(%t: !npu.token, %u: !npu.token) {
  %a = npu.constant dense<0.0> after(%t) : tensor<f32>
  %b = npu.constant dense<0.0> after(%u) : tensor<f32>
  %c = npu.constant dense<0.0> after(%t) : tensor<f32>
  %d = npu.constant dense<-0.0> after(%t) : tensor<f32>
  %e = npu.constant dense<0.0> : tensor<f32>
  "test.op"(%a, %b, %c, %d, %e) : (tensor<f32>, tensor<f32>, tensor<f32>, tensor<f32>, tensor<f32>) -> ()
  func.return
}

// CHECK-LABEL: @edge_outlives_its_op(
// CANON-NEXT: %b = npu.identity %x after(%t)
// CANON-NEXT: %rank = npu.constant dense<2> after(%t)
func.func @edge_outlives_its_op(%x: tensor<2x3xf32>, %t: !npu.token) -> (tensor<2x3xf32>, tensor<i32>) {
  %a = npu.transpose %x after(%t) : tensor<3x2xf32>
  %b = npu.transpose %a : tensor<2x3xf32>
  %rank = npu.rank %a : tensor<i32>
  func.return %b, %rank : tensor<2x3xf32>, tensor<i32>
}

// CHECK-LABEL: @ordered_after_a_value(
// CHECK-NEXT: %first = npu.neg %x
// CHECK-NEXT: %token = npu.after_all %first
// CHECK-NEXT: %second = npu.neg %x after(%token)
func.func @ordered_after_a_value(%x: tensor<2xf32>) -> tensor<2xf32> {
  %first = npu.neg %x : tensor<2xf32>
  %token = npu.after_all %first : !npu.token
  %second = npu.neg %x after(%token) : tensor<2xf32>
  func.return %second : tensor<2xf32>
}

// `canonicalize` hoists constants out of loops, but this one must stay after its token.
// CHECK-LABEL: @constant_in_a_loop(
// CHECK-NEXT: scf.for
// CHECK-NEXT: %ready = npu.after_all %carried
// CHECK-NEXT: %two = npu.constant dense<2.0> after(%ready)
func.func @constant_in_a_loop(%x: tensor<f32>, %n: index, %step: index) -> tensor<f32> {
  %r = scf.for %i = %step to %n step %step iter_args(%carried = %x) -> (tensor<f32>) {
    %ready = npu.after_all %carried : !npu.token
    %two = npu.constant dense<2.0> after(%ready) : tensor<f32>
    %next = npu.add %carried, %two : tensor<f32>
    scf.yield %next : tensor<f32>
  }
  func.return %r : tensor<f32>
}

// CHECK-LABEL: @effects(
// CHECK-NEXT: npu.start_of_sequence
// DEAD-NOT: npu.neg
// CHECK: %r = npu.random_uniform_like
// CHECK-NEXT: %s = npu.random_uniform_like
// CHECK-NEXT: npu.if
// CHECK-NEXT: npu.opaque
// CHECK: func.return %r, %s
func.func @effects(%x: tensor<2xf32>, %c: tensor<i1>) -> (tensor<2xf32>, tensor<2xf32>) {
  %start = npu.start_of_sequence : !npu.token
  %unused = npu.neg %x : tensor<2xf32>
  %r = npu.random_uniform_like %x : tensor<2xf32>
  %s = npu.random_uniform_like %x : tensor<2xf32>
  %unread = npu.if %c : tensor<2xf32> {
    %logged = npu.opaque %x {op_type = "Log", domain = "my"} : tensor<2xf32>
    npu.yield %logged
  }, {
    npu.yield %x
  }
  func.return %r, %s : tensor<2xf32>, tensor<2xf32>
}

// CHECK-LABEL: @regions_differ(
// SHAPES: npu.exp %x : tensor<?xf32, #npu.dims<n>>
// CHECK: func.return %i, %j
func.func @regions_differ(%x: tensor<?xf32, #npu.dims<n>>, %c: tensor<i1>) -> (tensor<*xf32>, tensor<*xf32>) {
  %i = npu.if %c : tensor<*xf32> {
    %e = npu.exp %x : tensor<*xf32>
    npu.yield %e
  }, {
    npu.yield %x
  }
  %j = npu.if %c : tensor<*xf32> {
    %e = npu.abs %x : tensor<*xf32>
    npu.yield %e
  }, {
    npu.yield %x
  }
  func.return %i, %j : tensor<*xf32>, tensor<*xf32>
}

// CHECK-LABEL: @callee(
// SHAPES-SAME: -> tensor<2x3xf32> {
func.func private @callee(%x: tensor<3xf32>) -> tensor<*xf32> {
  %y = npu.pack %x, %x : tensor<*xf32>
  func.return %y : tensor<*xf32>
}

// CHECK-LABEL: @caller(
// SHAPES-NEXT: %y = func.call @callee(%x) : (tensor<3xf32>) -> tensor<2x3xf32>
// SHAPES-NEXT: %[[OLD:.*]] = tensor.cast %y : tensor<2x3xf32> to tensor<*xf32>
// SHAPES-NEXT: "test.op"(%[[OLD]])
func.func @caller(%x: tensor<3xf32>) {
  %y = func.call @callee(%x) : (tensor<3xf32>) -> tensor<*xf32>
  "test.op"(%y) : (tensor<*xf32>) -> ()
  func.return
}

// `arith` must not take our constants for its own.
// CHECK-LABEL: @beside_arith(
// CHECK: %sum = arith.addi %ours, %theirs
func.func @beside_arith() -> tensor<2xi32> {
  %ours = npu.constant dense<[1, 2]> : tensor<2xi32>
  %theirs = arith.constant dense<[3, 4]> : tensor<2xi32>
  %sum = arith.addi %ours, %theirs : tensor<2xi32>
  func.return %sum : tensor<2xi32>
}
