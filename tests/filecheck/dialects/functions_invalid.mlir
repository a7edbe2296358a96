// RUN: npu-opt %s --split-input-file --verify-diagnostics | filecheck %s

func.func @f(%x: tensor<2xi32>) {
  // CHECK: npu.sqrt: operand 0 ('x') must be a tensor of floats
  %y = npu.sqrt %x : tensor<*xi32>
  func.return
}

// -----

func.func @f(%x: tensor<2xi1>) {
  // CHECK: npu.erf: operand 0 ('x') must be a tensor of numbers
  %y = npu.erf %x : tensor<*xi1>
  func.return
}

// -----

func.func @f(%x: tensor<2xf32>) {
  // CHECK: npu.exp: takes 1 operand, not 2
  %y = npu.exp %x, %x : tensor<*xf32>
  func.return
}

// -----

func.func @f(%x: tensor<2xf32>) {
  // CHECK: npu.log: the result is declared as tensor<3xf32>, which contradicts the inferred tensor<2xf32>
  %y = npu.log %x : tensor<3xf32>
  func.return
}
