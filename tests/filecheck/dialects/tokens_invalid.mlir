// RUN: npu-opt %s --split-input-file --verify-diagnostics

func.func @f(%x: tensor<2xf32>) {
  // expected-error @+1 {{npu.start_of_sequence: takes 0 operands, not 1}}
  %t = npu.start_of_sequence %x : !npu.token
  func.return
}

// -----

// expected-error @+1 {{npu.start_of_sequence: the result is declared as tensor<f32>, which contradicts the inferred !npu.token}}
%t = npu.start_of_sequence : tensor<f32>

// -----

// expected-error @+1 {{npu.after_all: the result is declared as tensor<f32>, which contradicts the inferred !npu.token}}
%t = npu.after_all : tensor<f32>

// -----

func.func @f(%x: tensor<2xf32>) {
  // expected-error @+1 {{npu.after_all: 'after_count' is 1, but that many tokens don't end the operands}}
  %t = "npu.after_all"(%x) <{after_count = 1}> : (tensor<2xf32>) -> !npu.token
  func.return
}
