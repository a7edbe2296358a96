// RUN: npu-opt %s --split-input-file --verify-diagnostics

func.func @f(%x: tensor<4xf32>) {
  // expected-error @+1 {{npu.pack: N is 2, but must be 1 or the operand count, 3}}
  %r = npu.pack %x, %x, %x {N = 2} : tensor<*xf32>
  func.return
}

// -----

func.func @f(%a: tensor<2xf32>, %b: tensor<3xf32>) {
  // expected-error @+1 {{npu.pack: operand 1 has shape [3], but those before it have [2]}}
  %r = npu.pack %a, %b : tensor<*xf32>
  func.return
}

// -----

func.func @f(%a: tensor<2xf32>, %b: tensor<f32>) {
  // expected-error @+1 {{npu.pack: operand 1 has shape [], but those before it have [2]}}
  %r = npu.pack %a, %b : tensor<*xf32>
  func.return
}

// -----

func.func @f(%a: tensor<2xf16>, %b: tensor<2xf32>) {
  // expected-error @+1 {{npu.pack: operand 1 has element type f32, but operand 0 has f16}}
  %r = npu.pack %a, %b : tensor<*xf32>
  func.return
}

// -----

func.func @f() {
  // expected-error @+1 {{npu.pack: takes at least 1 operand, not 0}}
  %r = npu.pack : tensor<*xf32>
  func.return
}

// -----

func.func @f(%x: tensor<1x2x3xf32>) {
  // expected-error @+1 {{npu.pack: axis 4 is out of range: the valid range is [-4, 3]}}
  %r = npu.pack %x, %x, %x {axis = 4} : tensor<*xf32>
  func.return
}

// -----

func.func @f(%x: tensor<1x2x3xf32>) {
  // expected-error @+1 {{npu.pack: axis -5 is out of range: the valid range is [-4, 3]}}
  %r = npu.pack %x, %x, %x {axis = -5} : tensor<*xf32>
  func.return
}

// -----

func.func @f(%x: tensor<4xf32>) {
  // expected-error @+1 {{npu.pack: the result is declared as tensor<3x4xf32>, which contradicts the inferred tensor<2x4xf32>}}
  %r = npu.pack %x, %x : tensor<3x4xf32>
  func.return
}

// -----

func.func @f(%x: tensor<3x4xf32>) {
  // expected-error @+1 {{npu.unpack: the size of axis 0 and the number of results must be equal, but are 3 and 2}}
  %a, %b = npu.unpack %x : tensor<*xf32>, tensor<*xf32>
  func.return
}

// -----

func.func @f(%x: tensor<f32>) {
  // expected-error @+1 {{npu.unpack: axis 0 is out of range: a scalar has no axes}}
  %a = npu.unpack %x : tensor<*xf32>
  func.return
}
