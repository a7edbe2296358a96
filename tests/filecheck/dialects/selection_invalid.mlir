// RUN: npu-opt %s --split-input-file --verify-diagnostics

func.func @f(%x: tensor<2xf32>) {
  // expected-error @+1 {{npu.hardmax: axis 1 is out of range}}
  %out = npu.hardmax %x {axis = 1} : tensor<*xf32>
  func.return
}

// -----

func.func @f(%x: tensor<2xf32>) {
  // expected-error @+1 {{npu.eye_like: 'input' must have rank 2, but has shape [2]}}
  %out = npu.eye_like %x : tensor<*xf32>
  func.return
}

// -----

func.func @f(%x: tensor<2x2xf32>) {
  // expected-error @+1 {{npu.eye_like: 'dtype' must be one of 1 (f32),}}
  %out = npu.eye_like %x {dtype = 8} : tensor<*xf32>
  func.return
}

// -----

func.func @f(%x: tensor<2xf32>, %c: tensor<i1>) {
  // expected-error @+1 {{npu.compress: 'condition' must have rank 1, but has shape []}}
  %out = npu.compress %x, %c : tensor<*xf32>
  func.return
}

// -----

func.func @f(%x: tensor<2xf32>, %c: tensor<2xi1>) {
  // expected-error @+1 {{npu.compress: axis -2 is out of range}}
  %out = npu.compress %x, %c {axis = -2} : tensor<*xf32>
  func.return
}

// -----

func.func @f(%x: tensor<2x3xf32>, %n: tensor<3xi64>) {
  // expected-error @+1 {{npu.reverse_sequence: 'batch_axis' and 'time_axis' must differ, but both are 1}}
  %out = npu.reverse_sequence %x, %n {time_axis = 1} : tensor<*xf32>
  func.return
}

// -----

func.func @f(%x: tensor<3xf32>, %n: tensor<3xi64>) {
  // expected-error @+1 {{npu.reverse_sequence: 'input' must have rank at least 2}}
  %out = npu.reverse_sequence %x, %n : tensor<*xf32>
  func.return
}

// -----

func.func @f(%x: tensor<2x3xf32>, %n: tensor<2xi64>) {
  // expected-error @+1 {{npu.reverse_sequence: 'sequence_lens' and what the other operands call for must have the same shape, but have [2] and [3]}}
  %out = npu.reverse_sequence %x, %n : tensor<*xf32>
  func.return
}

// -----

func.func @f(%x: tensor<2x3xf32>) {
  // expected-error @+1 {{npu.tensor_scatter: 'axis' can't be the first, which is the batch}}
  %out = npu.tensor_scatter %x, %x : tensor<*xf32>
  func.return
}

// -----

func.func @f(%x: tensor<2x3x4xf32>, %u: tensor<2x3xf32>) {
  // expected-error @+1 {{npu.tensor_scatter: 'update' must have rank 3}}
  %out = npu.tensor_scatter %x, %u : tensor<*xf32>
  func.return
}

// -----

func.func @f(%x: tensor<2x3x4xf32>, %u: tensor<2x5x4xf32>) {
  // expected-error @+1 {{npu.tensor_scatter: an update of 5 doesn't fit a cache of 3}}
  %out = npu.tensor_scatter %x, %u : tensor<*xf32>
  func.return
}

// -----

func.func @f(%x: tensor<2x3x4xf32>, %u: tensor<2x1x1xf32>) {
  // expected-error @+1 {{npu.tensor_scatter: 'update' and what the other operands call for must have the same shape, but have [2, 1, 1] and [2, 1, 4]}}
  %out = npu.tensor_scatter %x, %u : tensor<*xf32>
  func.return
}

// -----

func.func @f(%x: tensor<2x3x4xf32>, %n: tensor<3xi64>) {
  // expected-error @+1 {{npu.tensor_scatter: 'write_indices' and what the other operands call for must have the same shape, but have [3] and [2]}}
  %out = npu.tensor_scatter %x, %x, %n : tensor<*xf32>
  func.return
}
