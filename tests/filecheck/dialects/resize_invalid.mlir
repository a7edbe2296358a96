// RUN: npu-opt %s --split-input-file --verify-diagnostics

func.func @f(%x: tensor<4xf32>) {
  // expected-error @+1 {{npu.resize: needs exactly one of 'scales' and 'sizes'}}
  %out = npu.resize %x : tensor<*xf32>
  func.return
}

// -----

func.func @f(%x: tensor<4xf32>, %s: tensor<1xf32>, %t: tensor<1xi64>) {
  // expected-error @+1 {{npu.resize: needs exactly one of 'scales' and 'sizes'}}
  %out = npu.resize %x, none, %s, %t : tensor<*xf32>
  func.return
}

// -----

func.func @f(%x: tensor<4xf32>, %s: tensor<2xf32>) {
  // expected-error @+1 {{npu.resize: 'scales' and what the other operands call for must have the same shape, but have [2] and [1]}}
  %out = npu.resize %x, none, %s : tensor<*xf32>
  func.return
}

// -----

func.func @f(%x: tensor<4xf32>, %t: tensor<2xi64>) {
  // expected-error @+1 {{npu.resize: 'sizes' and what the other operands call for must have the same shape}}
  %out = npu.resize %x, none, none, %t : tensor<*xf32>
  func.return
}

// -----

func.func @f(%x: tensor<4xf32>, %s: tensor<1xf32>) {
  // expected-error @+1 {{npu.resize: 'roi' and what the other operands call for must have the same shape, but have [4] and [2]}}
  %out = npu.resize %x, %x, %s {coordinate_transformation_mode = "tf_crop_and_resize"} : tensor<*xf32>
  func.return
}

// -----

func.func @f(%x: tensor<4x4xf32>, %s: tensor<2xf32>) {
  // expected-error @+1 {{npu.resize: axes [1, -1] name an axis twice}}
  %out = npu.resize %x, none, %s {axes = [1, -1]} : tensor<*xf32>
  func.return
}

// -----

func.func @f(%x: tensor<4xf32>) {
  %s = npu.constant dense<0.0> : tensor<1xf32>
  // expected-error @+1 {{npu.resize: each scale must be positive and finite, but they are [0.0]}}
  %out = npu.resize %x, none, %s : tensor<*xf32>
  func.return
}

// -----

func.func @f(%x: tensor<4xf32>) {
  %s = npu.constant dense<1.0e30> : tensor<1xf32>
  // expected-error @+1 {{npu.resize: a scale of 1e+30 makes a size of 4 too large}}
  %out = npu.resize %x, none, %s : tensor<*xf32>
  func.return
}

// -----

func.func @f(%x: tensor<4xf32>) {
  %t = npu.constant dense<-1> : tensor<1xi64>
  // expected-error @+1 {{npu.resize: 'sizes' can't be negative, but is [-1]}}
  %out = npu.resize %x, none, none, %t : tensor<*xf32>
  func.return
}

// -----

func.func @f(%x: tensor<4xf32>, %s: tensor<1xf32>) {
  // expected-error @+1 {{npu.resize: 'mode' must be one of "nearest", "linear", "cubic", not "area"}}
  %out = npu.resize %x, none, %s {mode = "area"} : tensor<*xf32>
  func.return
}
