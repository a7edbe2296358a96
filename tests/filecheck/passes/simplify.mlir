// RUN: npu-opt %s -p npu-simplify | filecheck %s
// RUN: xdsl-opt %s -p npu-simplify,npu-simplify | filecheck %s

// CHECK-LABEL: @shares
func.func @shares(%x: tensor<?xf32, #npu.dims<n>>) -> (tensor<?xf32, #npu.dims<n>>, tensor<?xf32, #npu.dims<n>>) {
  // CHECK-NEXT: %two = npu.constant
  // CHECK-NEXT: %a = npu.mul %x, %two
  // CHECK-NEXT: func.return %a, %a
  %two = npu.constant dense<2.0> : tensor<f32>
  %again = npu.constant dense<2.0> : tensor<f32>
  %a = npu.mul %x, %two : tensor<?xf32, #npu.dims<n>>
  %b = npu.mul %again, %x : tensor<?xf32, #npu.dims<n>>
  func.return %a, %b : tensor<?xf32, #npu.dims<n>>, tensor<?xf32, #npu.dims<n>>
}

// CHECK-LABEL: @shares_nothing_that_differs
func.func @shares_nothing_that_differs(%x: tensor<?xf32, #npu.dims<n>>, %t: !npu.token) -> (tensor<?xf32, #npu.dims<n>>, tensor<?xf32, #npu.dims<n>>, tensor<?xf32, #npu.dims<n>>, tensor<?xf32, #npu.dims<n>>, tensor<f32>, tensor<f32>) {
  // CHECK: func.return %a, %b, %c, %d, %zero, %minus_zero
  %a = npu.neg %x : tensor<?xf32, #npu.dims<n>>
  %b = npu.neg %x after(%t) : tensor<?xf32, #npu.dims<n>>
  %c = npu.random_normal_like %x : tensor<?xf32, #npu.dims<n>>
  %d = npu.random_normal_like %x : tensor<?xf32, #npu.dims<n>>
  %zero = npu.constant dense<0.0> : tensor<f32>
  %minus_zero = npu.constant dense<-0.0> : tensor<f32>
  func.return %a, %b, %c, %d, %zero, %minus_zero : tensor<?xf32, #npu.dims<n>>, tensor<?xf32, #npu.dims<n>>, tensor<?xf32, #npu.dims<n>>, tensor<?xf32, #npu.dims<n>>, tensor<f32>, tensor<f32>
}

// CHECK-LABEL: @a_dropped_op_hands_on_its_tokens
func.func @a_dropped_op_hands_on_its_tokens(%x: tensor<?xf32, #npu.dims<n>>, %t: !npu.token) -> tensor<?xf32, #npu.dims<n>> {
  // CHECK-NEXT: %r = npu.exp %x after(%t)
  %once = npu.neg %x after(%t) : tensor<?xf32, #npu.dims<n>>
  %twice = npu.neg %once : tensor<?xf32, #npu.dims<n>>
  %r = npu.exp %twice : tensor<?xf32, #npu.dims<n>>
  func.return %r : tensor<?xf32, #npu.dims<n>>
}

// -0.0 + 0.0 is 0.0, and 1 / x tells them apart.
// CHECK-LABEL: @neutral_operands
func.func @neutral_operands(%x: tensor<?xf32, #npu.dims<n>>, %i: tensor<?xi32, #npu.dims<n>>) -> (tensor<?xf32, #npu.dims<n>>, tensor<?xi32, #npu.dims<n>>, tensor<2x?xf32, #npu.dims<n>>) {
  // CHECK: %sum = npu.add %x,
  // CHECK: %wider = npu.mul %x,
  // CHECK: func.return %sum, %i, %wider
  %one = npu.constant dense<1.0> : tensor<f32>
  %zero = npu.constant dense<0.0> : tensor<f32>
  %scaled = npu.mul %one, %x : tensor<?xf32, #npu.dims<n>>
  %less = npu.sub %scaled, %zero : tensor<?xf32, #npu.dims<n>>
  %sum = npu.add %less, %zero : tensor<?xf32, #npu.dims<n>>
  %none = npu.constant dense<0> : tensor<i32>
  %same = npu.add %i, %none : tensor<?xi32, #npu.dims<n>>
  %ones = npu.constant dense<1.0> : tensor<2x1xf32>
  %wider = npu.mul %x, %ones : tensor<2x?xf32, #npu.dims<n>>
  func.return %sum, %same, %wider : tensor<?xf32, #npu.dims<n>>, tensor<?xi32, #npu.dims<n>>, tensor<2x?xf32, #npu.dims<n>>
}

// CHECK-LABEL: @a_result_stays_a_copy
func.func @a_result_stays_a_copy(%x: tensor<?xf32, #npu.dims<n>>) -> tensor<?xf32, #npu.dims<n>> {
  // CHECK-NEXT: npu.identity %x
  %r = npu.identity %x : tensor<?xf32, #npu.dims<n>>
  func.return %r : tensor<?xf32, #npu.dims<n>>
}
