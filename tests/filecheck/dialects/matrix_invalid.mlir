// RUN: npu-opt %s --split-input-file --verify-diagnostics

func.func @f(%a: tensor<2x3xf32>) {
  // expected-error @+1 {{npu.mat_mul: the inner sizes of [2, 3] and [2, 3] must be equal, but are 3 and 2}}
  %r = npu.mat_mul %a, %a : tensor<*xf32>
  func.return
}

// -----

func.func @f(%a: tensor<2x3x3xf32>, %b: tensor<4x3x3xf32>) {
  // expected-error @+1 {{npu.mat_mul: the shapes [2] and [4] don't broadcast}}
  %r = npu.mat_mul %a, %b : tensor<*xf32>
  func.return
}

// -----

func.func @f(%a: tensor<f32>, %b: tensor<*xf32>) {
  // expected-error @+1 {{npu.mat_mul: a scalar can't be multiplied as a matrix}}
  %r = npu.mat_mul %a, %b : tensor<*xf32>
  func.return
}

// -----

func.func @f(%a: tensor<2xf32>, %b: tensor<2xf16>) {
  // expected-error @+1 {{npu.mat_mul: operand 1 has element type f16, but operand 0 has f32}}
  %r = npu.mat_mul %a, %b : tensor<*xf32>
  func.return
}

// -----

func.func @f(%a: tensor<2xf32>) {
  // expected-error @+1 {{npu.gemm: b must have rank 2, but has shape [2]}}
  %r = npu.gemm %a, %a : tensor<*xf32>
  func.return
}

// -----

func.func @f(%a: tensor<1x2xf32>, %b: tensor<2x2xf32>) {
  // expected-error @+1 {{npu.gemm: c has shape [2, 2], which doesn't broadcast to [1, 2]}}
  %r = npu.gemm %a, %b, %b : tensor<*xf32>
  func.return
}

// -----

func.func @f(%x: tensor<2xf32>) {
  // expected-error @+1 {{npu.einsum: the term "i1" must be letters and at most one '...'}}
  %r = npu.einsum %x {equation = "i1"} : tensor<*xf32>
  func.return
}

// -----

func.func @f(%x: tensor<2xf32>) {
  // expected-error @+1 {{npu.einsum: the equation has 2 terms for 1 operand}}
  %r = npu.einsum %x {equation = "i,j"} : tensor<*xf32>
  func.return
}

// -----

func.func @f(%x: tensor<2xf32>) {
  // expected-error @+1 {{npu.einsum: the result's label 'j' is in no operand}}
  %r = npu.einsum %x {equation = "i->j"} : tensor<*xf32>
  func.return
}

// -----

func.func @f(%x: tensor<2xf32>) {
  // expected-error @+1 {{npu.einsum: the result has the label 'i' twice}}
  %r = npu.einsum %x {equation = "i->ii"} : tensor<*xf32>
  func.return
}

// -----

func.func @f(%x: tensor<2xf32>) {
  // expected-error @+1 {{npu.einsum: the term "ij" doesn't fit operand 0, which has rank 1}}
  %r = npu.einsum %x {equation = "ij"} : tensor<*xf32>
  func.return
}

// -----

func.func @f(%x: tensor<2x3xf32>) {
  // expected-error @+1 {{npu.einsum: the operands have axes under '...', so the result needs '...' too}}
  %r = npu.einsum %x {equation = "...i->i"} : tensor<*xf32>
  func.return
}

// -----

func.func @f(%x: tensor<2x3xf32>) {
  // expected-error @+1 {{npu.einsum: the sizes of 'i' in operand 0 must be equal, but are 2 and 3}}
  %r = npu.einsum %x {equation = "ii"} : tensor<*xf32>
  func.return
}

// -----

func.func @f(%x: tensor<2x3xf32>) {
  // expected-error @+1 {{npu.einsum: 'j' has size 2 in operand 1, but 3 in an earlier one}}
  %r = npu.einsum %x, %x {equation = "ij,jk"} : tensor<*xf32>
  func.return
}
