// RUN: npu-opt %s --split-input-file --verify-diagnostics

func.func @f(%x: tensor<2xf32>) {
  // expected-error @+1 {{npu.rank: takes 1 operand, not 2}}
  %r = npu.rank %x, %x : tensor<i32>
  func.return
}

// -----

func.func @f() {
  // expected-error @+1 {{npu.rank: takes 1 operand, not 0}}
  %r = npu.rank : tensor<i32>
  func.return
}

// -----

func.func @f(%x: tensor<2xf32>) {
  // expected-error @+1 {{npu.rank: the result is declared as tensor<i64>, which contradicts the inferred tensor<i32>}}
  %r = npu.rank %x : tensor<i64>
  func.return
}

// -----

func.func @f(%s: tensor<1x2xi64>) {
  // expected-error @+1 {{npu.constant_of_shape: the shape must have rank 1, but has shape [1, 2]}}
  %r = npu.constant_of_shape %s : tensor<*xf32>
  func.return
}

// -----

func.func @f(%s: tensor<1xi64>) {
  // expected-error @+1 {{npu.constant_of_shape: 'value' must be one number or boolean, not 2 of i8}}
  %r = npu.constant_of_shape %s {value = #npu.dense<[1, 2] : tensor<2xi8>>} : tensor<*xi8>
  func.return
}

// -----

func.func @f() {
  %s = npu.constant dense<[-2]> : tensor<1xi64>
  // expected-error @+1 {{npu.constant_of_shape: the shape [-2] has a size that is negative}}
  %r = npu.constant_of_shape %s : tensor<*xf32>
  func.return
}

// -----

func.func @f(%x: tensor<2xi64>) {
  // expected-error @+1 {{npu.range: start, limit and delta must each hold one element}}
  %r = npu.range %x, %x, %x : tensor<*xi64>
  func.return
}

// -----

func.func @f(%x: tensor<i64>) {
  %zero = npu.constant dense<0> : tensor<i64>
  // expected-error @+1 {{npu.range: delta can't be 0}}
  %r = npu.range %x, %x, %zero : tensor<*xi64>
  func.return
}

// -----

func.func @f() {
  %one = npu.constant dense<1.0> : tensor<f32>
  %nan = npu.constant dense<0x7FC00000> : tensor<f32>
  // expected-error @+1 {{npu.range: a range from 1.0 to nan by 1.0 has no length}}
  %r = npu.range %one, %nan, %one : tensor<*xf32>
  func.return
}
