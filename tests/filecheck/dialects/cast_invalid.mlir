// RUN: npu-opt %s --split-input-file --verify-diagnostics

func.func @f(%x: tensor<4xf32>) {
  // expected-error @+1 {{npu.cast: takes 1 operand, not 0}}
  %y = npu.cast : tensor<4xf16>
  func.return
}

// -----

func.func @f(%x: tensor<4xf32>) {
  // expected-error @+1 {{npu.cast: takes 1 operand, not 2}}
  %y = npu.cast %x, %x : tensor<4xf16>
  func.return
}

// -----

func.func @f(%x: tensor<4xf32>) {
  // expected-error @+1 {{npu.cast: gives 1 result, not 2}}
  %y, %z = npu.cast %x : tensor<4xf16>, tensor<4xf16>
  func.return
}

// -----

func.func @f(%x: tensor<4xf32>) {
  // expected-error @+1 {{npu.cast: gives 1 result, not 0}}
  "npu.cast"(%x) : (tensor<4xf32>) -> ()
  func.return
}

// -----

func.func @f(%x: tensor<4xf32>) {
  // expected-error @+1 {{npu.cast: the result is declared as tensor<5xf16>, which contradicts the inferred tensor<4xf16>}}
  %y = npu.cast %x : tensor<5xf16>
  func.return
}

// -----

func.func @f(%x: tensor<4xf32>) {
  // expected-error @+1 {{npu.cast: the result is declared as tensor<2x2xf16>, which contradicts the inferred tensor<4xf16>}}
  %y = npu.cast %x : tensor<2x2xf16>
  func.return
}

// -----

func.func @f(%x: tensor<4xf32>) {
  // expected-error @+1 {{npu.cast: can't cast to f16; the result must be a tensor of numbers or booleans}}
  %y = npu.cast %x : f16
  func.return
}

// -----

func.func @f(%x: f32) {
  // expected-error @+1 {{npu.cast: operand 0 ('input') must be a tensor of numbers or booleans, not f32}}
  %y = npu.cast %x : tensor<f16>
  func.return
}

// -----

func.func @f(%x: tensor<4xf32>) {
  // expected-error @+1 {{npu.cast: can't cast to tensor<4xi3>; the result must be a tensor of numbers or booleans}}
  %y = npu.cast %x : tensor<4xi3>
  func.return
}

// -----

func.func @f(%x: tensor<4xcomplex<f32>>) {
  // expected-error @+1 {{npu.cast: operand 0 ('input') must be a tensor of numbers or booleans, not tensor<4xcomplex<f32>>}}
  %y = npu.cast %x : tensor<4xf32>
  func.return
}

// -----

func.func @f(%x: tensor<4xf32>) {
  // expected-error @+1 {{npu.cast: 'mode' must be one of "none", "rint", "round", "floor", "ceil", "trunc", "odd", not "up"}}
  %y = npu.cast %x {mode = "up"} : tensor<4xf16>
  func.return
}

// -----

func.func @f(%x: tensor<4xf32>) {
  // expected-error @+1 {{npu.cast: 'mode' must be a string, not 1 : i64}}
  %y = npu.cast %x {mode = 1} : tensor<4xf16>
  func.return
}

// -----

func.func @f(%x: tensor<4xf32>) {
  // expected-error @+1 {{npu.cast: 'saturate' must be true or false, not "yes"}}
  %y = npu.cast %x {saturate = "yes"} : tensor<4xf16>
  func.return
}

// -----

func.func @f(%x: tensor<4xf32>) {
  // expected-error @+1 {{npu.cast: mode "odd" is only for f32 to f16, not f32 to bf16}}
  %y = npu.cast %x {mode = "odd"} : tensor<4xbf16>
  func.return
}

// -----

func.func @f(%x: tensor<4xf64>) {
  // expected-error @+1 {{npu.cast: mode "odd" is only for f32 to f16, not f64 to f16}}
  %y = npu.cast %x {mode = "odd"} : tensor<4xf16>
  func.return
}
