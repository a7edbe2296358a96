// RUN: npu-opt %s --split-input-file --verify-diagnostics

func.func @f(%x: tensor<2x3xf32>, %y: tensor<2xf32>) {
  // expected-error @+1 {{npu.add: the shapes [2, 3] and [2] don't broadcast}}
  %r = npu.add %x, %y : tensor<*xf32>
  func.return
}

// -----

func.func @f(%p: tensor<2xi1>) {
  // expected-error @+1 {{npu.add: operand 0 ('a') must be a tensor of numbers, not tensor<2xi1>}}
  %r = npu.add %p, %p : tensor<*xi1>
  func.return
}

// -----

func.func @f(%s: f32) {
  // expected-error @+1 {{npu.neg: operand 0 ('x') must be a tensor of numbers, not f32}}
  %r = npu.neg %s : tensor<*xf32>
  func.return
}

// -----

func.func @f(%x: tensor<2x3xf32>) {
  // expected-error @+1 {{npu.where: operand 0 ('condition') must be a tensor of i1, not tensor<2x3xf32>}}
  %r = npu.where %x, %x, %x : tensor<*xf32>
  func.return
}

// -----

func.func @f(%x: tensor<2x3xf32>) {
  // expected-error @+1 {{npu.clip: min and max must each hold one element}}
  %r = npu.clip %x, %x : tensor<*xf32>
  func.return
}
