// RUN: npu-opt %s --split-input-file --verify-diagnostics

func.func @f() {
  // expected-error @+1 {{npu.random_normal: 'shape' can't hold a negative size, but is [2, -1]}}
  %out = npu.random_normal {shape = [2, -1]} : tensor<*xf32>
  func.return
}

// -----

func.func @f() {
  // expected-error @+1 {{npu.random_uniform: 'dtype' must be one of 1 (f32),}}
  %out = npu.random_uniform {dtype = 7, shape = [2]} : tensor<*xi64>
  func.return
}

// -----

func.func @f(%x: tensor<2xi64>) {
  // expected-error @+1 {{npu.random_normal_like: needs 'dtype', since it can't draw numbers of its operand's type, i64}}
  %out = npu.random_normal_like %x : tensor<*xf32>
  func.return
}

// -----

func.func @f(%x: tensor<2xf32>) {
  // expected-error @+1 {{npu.dropout: 'ratio' must have one element, but has 2}}
  %out = npu.dropout %x, %x : tensor<*xf32>
  func.return
}

// -----

func.func @f(%x: tensor<2xf32>, %t: tensor<2xi1>) {
  // expected-error @+1 {{npu.dropout: 'training_mode' must have one element, but has 2}}
  %out = npu.dropout %x, none, %t : tensor<*xf32>
  func.return
}
