// RUN: npu-opt %s -p npu-start-of-sequence | filecheck %s
// RUN: xdsl-opt %s -p 'npu-start-of-sequence{profiling=false training-trace=true},npu-start-of-sequence' | filecheck %s
// RUN: npu-opt %s -p 'npu-start-of-sequence{profiling=false}' | filecheck %s --check-prefix OFF
// RUN: npu-opt %s -p npu-start-of-sequence,cse,dce | filecheck %s --check-prefix KEPT

// OFF-NOT: npu.start_of_sequence
// OFF: @marked_before

// CHECK-LABEL: @two_constants
// CHECK-NEXT: %start = npu.start_of_sequence : !npu.token
// CHECK-NEXT: %a = npu.constant dense<1> after(%start) :
// CHECK-NEXT: %b = npu.constant dense<2> after(%start) :
// CHECK-NEXT: %c = npu.add %a, %b :
func.func @two_constants() -> tensor<i32> {
  %a = npu.constant dense<1> : tensor<i32>
  %b = npu.constant dense<2> : tensor<i32>
  %c = npu.add %a, %b : tensor<i32>
  func.return %c : tensor<i32>
}

// CHECK-LABEL: @chain
// CHECK-NEXT: %start = npu.start_of_sequence
// CHECK-NEXT: %a = npu.relu %x after(%start) :
// CHECK-NEXT: %b = npu.neg %a :
func.func public @chain(%x: tensor<f32>) -> tensor<f32> {
  %a = npu.relu %x : tensor<f32>
  %b = npu.neg %a : tensor<f32>
  func.return %b : tensor<f32>
}

// CHECK-LABEL: @argument_and_constant
// CHECK-NEXT: %start = npu.start_of_sequence
// CHECK-NEXT: %a = npu.constant dense<1> after(%start) :
// CHECK-NEXT: %b = npu.add %x, %a :
func.func @argument_and_constant(%x: tensor<i32>) -> tensor<i32> {
  %a = npu.constant dense<1> : tensor<i32>
  %b = npu.add %x, %a : tensor<i32>
  func.return %b : tensor<i32>
}

// A token that is an argument has no op behind it.
// CHECK-LABEL: @has_a_token
// CHECK-NEXT: %start = npu.start_of_sequence
// CHECK-NEXT: %t = npu.after_all %x after(%start) :
// CHECK-NEXT: %a = npu.constant dense<1> after(%t) :
// CHECK-NEXT: %b = npu.constant dense<2> after(%given, %start) :
func.func @has_a_token(%x: tensor<i32>, %given: !npu.token) {
  %t = npu.after_all %x : !npu.token
  %a = npu.constant dense<1> after(%t) : tensor<i32>
  %b = npu.constant dense<2> after(%given) : tensor<i32>
  func.return
}

// CHECK-LABEL: @hidden
// CHECK-NEXT: %a = npu.neg %x :
func.func private @hidden(%x: tensor<f32>) -> tensor<f32> {
  %a = npu.neg %x : tensor<f32>
  func.return %a : tensor<f32>
}
func.func private @declared()

// CHECK-LABEL: @regions
// CHECK-NEXT: %start = npu.start_of_sequence
// CHECK-NEXT: %a = npu.if %p after(%start) :
// CHECK-NEXT:   %one = npu.constant dense<1> :
// CHECK-NOT: start
// CHECK:      %captures = npu.if %p :
// CHECK-NOT: start
// CHECK: func.return
func.func @regions(%p: tensor<i1>, %x: tensor<i32>) {
  %a = npu.if %p : tensor<i32> {
    %one = npu.constant dense<1> : tensor<i32>
    npu.yield %one
  }, {
    npu.yield %x
  }
  %captures = npu.if %p : tensor<i32> {
    npu.yield %a
  }, {
    npu.yield %x
  }
  func.return
}

// CHECK-LABEL: @other_dialects
// CHECK-NEXT: %start = npu.start_of_sequence
// CHECK-NEXT: %free = func.call
// CHECK-NEXT: %a = npu.neg %free after(%start) :
// CHECK-NEXT: %bound = func.call
// CHECK-NEXT: %b = npu.neg %bound :
func.func @other_dialects(%x: tensor<f32>) {
  %free = func.call @hidden(%x) : (tensor<f32>) -> tensor<f32>
  %a = npu.neg %free : tensor<f32>
  %bound = func.call @hidden(%a) : (tensor<f32>) -> tensor<f32>
  %b = npu.neg %bound : tensor<f32>
  func.return
}

// CHECK-LABEL: @empty
// CHECK-NEXT: %start = npu.start_of_sequence
// CHECK-NEXT: func.return
// KEPT-LABEL: @empty
// KEPT-NEXT: npu.start_of_sequence
func.func @empty() {
  func.return
}

// Source ops added since the first run get their edge, and an edge that has become redundant goes.
// CHECK-LABEL: @marked_before
// CHECK-NEXT: %t = npu.start_of_sequence
// CHECK-NEXT: %above = npu.neg %x after(%t) :
// CHECK-NEXT: %old = npu.neg %x after(%t) :
// CHECK-NEXT: %below = npu.neg %x after(%t) :
// CHECK-NEXT: %implied = npu.neg %above :
// CHECK-NEXT: func.return
func.func @marked_before(%x: tensor<f32>) {
  %above = npu.neg %x : tensor<f32>
  %t = npu.start_of_sequence : !npu.token
  %old = npu.neg %x after(%t) : tensor<f32>
  %below = npu.neg %x : tensor<f32>
  %implied = npu.neg %above after(%t) : tensor<f32>
  func.return
}
