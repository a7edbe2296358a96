// RUN: npu-opt %s --split-input-file --verify-diagnostics

func.func @f(%x: tensor<2xi32>) {
  // expected-error @+1 {{npu.sqrt: operand 0 ('x') must be a tensor of floats}}
  %out = npu.sqrt %x : tensor<*xi32>
  func.return
}

// -----

func.func @f(%x: tensor<2xi1>) {
  // expected-error @+1 {{npu.erf: operand 0 ('x') must be a tensor of numbers}}
  %out = npu.erf %x : tensor<*xi1>
  func.return
}

// -----

func.func @f(%x: tensor<2xf32>) {
  // expected-error @+1 {{npu.exp: takes 1 operand, not 2}}
  %out = npu.exp %x, %x : tensor<*xf32>
  func.return
}

// -----

func.func @f(%x: tensor<2xf32>) {
  // expected-error @+1 {{npu.log: the result is declared as tensor<3xf32>, which contradicts the inferred tensor<2xf32>}}
  %out = npu.log %x : tensor<3xf32>
  func.return
}
