// RUN: npu-opt %s --split-input-file --verify-diagnostics

func.func @f(%a: tensor<2x3xi8>) {
  // expected-error @+1 {{npu.mat_mul_integer: the inner sizes of [2, 3] and [2, 3] must be equal}}
  %out = npu.mat_mul_integer %a, %a : tensor<*xi32>
  func.return
}

// -----

func.func @f(%a: tensor<2x3xi8>, %b: tensor<3x4xi8>, %z: tensor<ui8>) {
  // expected-error @+1 {{npu.mat_mul_integer: 'a' has element type i8, but its zero point has ui8}}
  %out = npu.mat_mul_integer %a, %b, %z : tensor<*xi32>
  func.return
}

// -----

func.func @f(%a: tensor<2x3xi8>, %b: tensor<3x4xi8>, %z: tensor<3xi8>) {
  // expected-error @+1 {{npu.mat_mul_integer: 'a_zero_point' has shape [3], which doesn't broadcast to [2]}}
  %out = npu.mat_mul_integer %a, %b, %z : tensor<*xi32>
  func.return
}

// -----

func.func @f(%a: tensor<2x3xi8>, %b: tensor<3x4xi8>, %z: tensor<3xi8>) {
  // expected-error @+1 {{npu.mat_mul_integer: 'b_zero_point' has shape [3], which doesn't broadcast to [4]}}
  %out = npu.mat_mul_integer %a, %b, none, %z : tensor<*xi32>
  func.return
}

// -----

func.func @f(%a: tensor<2x3xi8>, %b: tensor<3x4xi8>, %s: tensor<f32>, %z: tensor<i8>, %t: tensor<3xf32>) {
  // expected-error @+1 {{npu.qlinear_mat_mul: 'b_scale' has shape [3], which doesn't broadcast to [4]}}
  %out = npu.qlinear_mat_mul %a, %s, %z, %b, %t, %z, %s, %z : tensor<*xi8>
  func.return
}

// -----

func.func @f(%x: tensor<1x2x5xi8>, %w: tensor<4x2x3xi8>, %z: tensor<ui8>) {
  // expected-error @+1 {{npu.conv_integer: 'w' has element type i8, but its zero point has ui8}}
  %out = npu.conv_integer %x, %w, none, %z : tensor<*xi32>
  func.return
}

// -----

func.func @f(%x: tensor<1x2x5xi8>, %w: tensor<4x2x3xi8>, %z: tensor<2xi8>) {
  // expected-error @+1 {{npu.conv_integer: 'x_zero_point' must have one element, but has 2}}
  %out = npu.conv_integer %x, %w, %z : tensor<*xi32>
  func.return
}

// -----

func.func @f(%x: tensor<1x2x5xi8>, %w: tensor<4x2x3xi8>, %z: tensor<2xi8>) {
  // expected-error @+1 {{npu.conv_integer: 'w_zero_point' has shape [2], which doesn't broadcast to [4]}}
  %out = npu.conv_integer %x, %w, none, %z : tensor<*xi32>
  func.return
}

// -----

func.func @f(%x: tensor<1x2x5xi8>, %w: tensor<4x2x3xi8>, %s: tensor<f32>, %z: tensor<i8>, %t: tensor<2xf32>) {
  // expected-error @+1 {{npu.qlinear_conv: 'w_scale' has shape [2], which doesn't broadcast to [4]}}
  %out = npu.qlinear_conv %x, %s, %z, %w, %t, %z, %s, %z : tensor<*xi8>
  func.return
}

// -----

func.func @f(%x: tensor<1x2x5xi8>, %w: tensor<4x2x3xi8>, %s: tensor<f32>, %z: tensor<i8>, %t: tensor<2xf32>) {
  // expected-error @+1 {{npu.qlinear_conv: 'y_scale' must have one element, but has 2}}
  %out = npu.qlinear_conv %x, %s, %z, %w, %s, %z, %t, %z : tensor<*xi8>
  func.return
}
