// RUN: npu-opt %s --split-input-file --verify-diagnostics

func.func @f(%x: tensor<2x3xf32>) {
  %axes = npu.constant dense<[2]> : tensor<1xi64>
  // expected-error @+1 {{npu.reduce_sum: axis 2 is out of range: the valid range is [-2, 1]}}
  %r = npu.reduce_sum %x, %axes : tensor<*xf32>
  func.return
}

// -----

func.func @f(%x: tensor<2x3xf32>, %axes: tensor<1x1xi64>) {
  // expected-error @+1 {{npu.reduce_mean: axes must have rank at most 1, but has shape [1, 1]}}
  %r = npu.reduce_mean %x, %axes : tensor<*xf32>
  func.return
}

// -----

func.func @f(%x: tensor<2xi1>) {
  // expected-error @+1 {{npu.reduce_sum: operand 0 ('data') must be a tensor of numbers}}
  %r = npu.reduce_sum %x : tensor<*xi1>
  func.return
}

// -----

func.func @f(%x: tensor<2x3xf32>) {
  // expected-error @+1 {{npu.reduce_max: the result is declared as tensor<f32>, which contradicts the inferred tensor<1x1xf32>}}
  %r = npu.reduce_max %x : tensor<f32>
  func.return
}

// -----

func.func @f(%x: tensor<2x3xf32>) {
  // expected-error @+1 {{npu.arg_max: axis -3 is out of range}}
  %r = npu.arg_max %x {axis = -3} : tensor<*xi64>
  func.return
}

// -----

func.func @f(%x: tensor<0x3xf32>) {
  // expected-error @+1 {{npu.arg_min: axis 0 is empty, so it has no extreme}}
  %r = npu.arg_min %x : tensor<*xi64>
  func.return
}
