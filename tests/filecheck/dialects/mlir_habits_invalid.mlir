// RUN: npu-opt %s --split-input-file --verify-diagnostics

func.func @f(%x: tensor<2xf32>) {
  // expected-error @below {{operand 1 has the type tensor<2xf32>, not tensor<3xf32>}}
  %r = npu.add %x, %x : (tensor<2xf32>, tensor<3xf32>) -> tensor<2xf32>
  func.return
}

// -----

func.func @f(%x: tensor<2xf32>) {
  // expected-error @below {{operand 0 has the type tensor<2xf32>, not tensor<2xf64>}}
  %r = npu.cast %x : tensor<2xf64> to tensor<2xf16>
  func.return
}

// -----

func.func @f(%x: tensor<2xf32>) {
  // expected-error @below {{the op has 2 operands, but 1 operand type}}
  %r = npu.add %x, %x : (tensor<2xf32>) -> tensor<2xf32>
  func.return
}

// -----

func.func @f(%x: tensor<2xf32>) {
  // expected-error @below {{npu.pack: has no property 'tag'}}
  %r = npu.pack %x <{tag = "mine"}> : tensor<*xf32>
  func.return
}

// -----

func.func @f(%x: tensor<2xf32>) {
  // expected-error @below {{npu.pack: has no property 'axsi'}}
  %r = npu.pack %x {axsi = 1} : tensor<*xf32>
  func.return
}

// -----

func.func @f(%x: tensor<2xf32>) {
  // expected-error @below {{npu.add: has no property 'axis'}}
  %r = npu.add %x, %x {axis = 0} : tensor<*xf32>
  func.return
}

// -----

func.func @f(%x: tensor<2xf32>) {
  %s = npu.shape %x : tensor<1xi64>
  // expected-error @below {{npu.reshape: has no property 'shape'}}
  %r = npu.reshape %x, %s {shape = [2]} : tensor<*xf32>
  func.return
}

// -----

func.func @f(%x: tensor<2xf32>) {
  // expected-error @below {{npu.constant: 'value' must be}}
  %r = "npu.constant"() <{value = dense<1> : tensor<2xindex>}> : () -> tensor<2xi64>
  func.return
}
