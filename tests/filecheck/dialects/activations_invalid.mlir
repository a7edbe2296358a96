// RUN: npu-opt %s --split-input-file --verify-diagnostics

func.func @f(%x: tensor<2xi1>) {
  // expected-error @+1 {{npu.relu: operand 0 ('x') must be a tensor of numbers}}
  %out = npu.relu %x : tensor<*xi1>
  func.return
}

// -----

func.func @f(%x: tensor<2xi32>) {
  // expected-error @+1 {{npu.sigmoid: operand 0 ('x') must be a tensor of floats}}
  %out = npu.sigmoid %x : tensor<*xi32>
  func.return
}

// -----

func.func @f(%x: tensor<2xf32>) {
  // expected-error @+1 {{npu.gelu: 'approximate' must be one of "none", "tanh", not "erf"}}
  %out = npu.gelu %x {approximate = "erf"} : tensor<*xf32>
  func.return
}

// -----

func.func @f(%x: tensor<2xf32>) {
  // expected-error @+1 {{npu.elu: 'alpha' must be a number}}
  %out = npu.elu %x {alpha = "one"} : tensor<*xf32>
  func.return
}

// -----

func.func @f(%x: tensor<2xf32>, %s: tensor<3xf32>) {
  // expected-error @+1 {{npu.prelu: the shapes [2] and [3] don't broadcast}}
  %out = npu.prelu %x, %s : tensor<*xf32>
  func.return
}

// -----

func.func @f(%x: tensor<2xf32>, %s: tensor<2xf16>) {
  // expected-error @+1 {{npu.prelu: operand 1 has element type f16, but operand 0 has f32}}
  %out = npu.prelu %x, %s : tensor<*xf32>
  func.return
}
