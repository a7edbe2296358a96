// RUN: npu-opt %s --split-input-file --verify-diagnostics

func.func @f(%x: tensor<2xf32>) {
  // expected-error @+1 {{npu.bitwise_not: operand 0 ('x') must be a tensor of integers}}
  %out = npu.bitwise_not %x : tensor<*xf32>
  func.return
}

// -----

func.func @f(%x: tensor<2xi8>, %y: tensor<3xi8>) {
  // expected-error @+1 {{npu.bitwise_and: the shapes [2] and [3] don't broadcast}}
  %out = npu.bitwise_and %x, %y : tensor<*xi8>
  func.return
}

// -----

func.func @f(%x: tensor<2xi8>) {
  // expected-error @+1 {{npu.bit_shift: needs the property 'direction'}}
  %out = npu.bit_shift %x, %x : tensor<*xi8>
  func.return
}

// -----

func.func @f(%x: tensor<2xi8>) {
  // expected-error @+1 {{npu.bit_shift: 'direction' must be one of "LEFT", "RIGHT", not "UP"}}
  %out = npu.bit_shift %x, %x {direction = "UP"} : tensor<*xi8>
  func.return
}
