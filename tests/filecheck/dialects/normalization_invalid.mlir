// RUN: npu-opt %s --split-input-file --verify-diagnostics

func.func @f(%x: tensor<2x3xf32>) {
  // expected-error @+1 {{npu.softmax: axis 2 is out of range: the valid range is [-2, 1]}}
  %out = npu.softmax %x {axis = 2} : tensor<*xf32>
  func.return
}

// -----

func.func @f(%x: tensor<f32>) {
  // expected-error @+1 {{npu.log_softmax: axis -1 is out of range: a scalar has no axes}}
  %out = npu.log_softmax %x : tensor<*xf32>
  func.return
}

// -----

func.func @f(%x: tensor<2x3xf32>, %s: tensor<3xf32>) {
  // expected-error @+1 {{npu.layer_normalization: axis -3 is out of range}}
  %out = npu.layer_normalization %x, %s {axis = -3} : tensor<*xf32>
  func.return
}

// -----

func.func @f(%x: tensor<2x3xf32>, %s: tensor<2xf32>) {
  // expected-error @+1 {{npu.layer_normalization: 'scale' has shape [2], which doesn't broadcast to [2, 3]}}
  %out = npu.layer_normalization %x, %s : tensor<*xf32>
  func.return
}

// -----

func.func @f(%x: tensor<3xf32>, %s: tensor<3xf32>, %b: tensor<1x3xf32>) {
  // expected-error @+1 {{npu.layer_normalization: 'bias' has shape [1, 3], which doesn't broadcast to [3]}}
  %out = npu.layer_normalization %x, %s, %b : tensor<*xf32>
  func.return
}

// -----

func.func @f(%x: tensor<3xf32>) {
  // expected-error @+1 {{npu.layer_normalization: 'stash_type' must be one of 1 (f32),}}
  %out0, %out1 = npu.layer_normalization %x, %x {stash_type = 7} : tensor<*xf32>, tensor<*xf32>
  func.return
}

// -----

func.func @f(%x: tensor<2x3xf32>, %s: tensor<2xf32>) {
  // expected-error @+1 {{npu.rms_normalization: 'scale' has shape [2], which doesn't broadcast to [2, 3]}}
  %out = npu.rms_normalization %x, %s : tensor<*xf32>
  func.return
}

// -----

func.func @f(%x: tensor<2x3xf32>, %s: tensor<3xf32>) {
  // expected-error @+1 {{npu.batch_normalization: gives running statistics only with training_mode = true}}
  %out0, %out1, %out2 = npu.batch_normalization %x, %s, %s, %s, %s : tensor<*xf32>, tensor<*xf32>, tensor<*xf32>
  func.return
}

// -----

func.func @f(%x: tensor<f32>, %s: tensor<1xf32>) {
  // expected-error @+1 {{npu.batch_normalization: 'x' must have rank at least 1, but has shape []}}
  %out = npu.batch_normalization %x, %s, %s, %s, %s : tensor<*xf32>
  func.return
}

// -----

func.func @f(%x: tensor<2x3xf32>, %s: tensor<3xf32>) {
  // expected-error @+1 {{npu.batch_normalization: 'bias' must have rank 1, but has shape [2, 3]}}
  %out = npu.batch_normalization %x, %s, %x, %s, %s : tensor<*xf32>
  func.return
}

// -----

func.func @f(%x: tensor<2x3xf32>, %s: tensor<3xf32>, %v: tensor<2xf32>) {
  // expected-error @+1 {{npu.batch_normalization: 'input_var' and the channels must have the same shape, but have [2] and [3]}}
  %out = npu.batch_normalization %x, %s, %s, %s, %v : tensor<*xf32>
  func.return
}

// -----

func.func @f(%x: tensor<2x3xf32>, %s: tensor<3xf32>) {
  // expected-error @+1 {{npu.instance_normalization: 'x' must have rank at least 3}}
  %out = npu.instance_normalization %x, %s, %s : tensor<*xf32>
  func.return
}

// -----

func.func @f(%x: tensor<2x3x4xf32>, %s: tensor<3xf32>, %t: tensor<4xf32>) {
  // expected-error @+1 {{npu.instance_normalization: 'scale' and what the other operands call for must have the same shape, but have [4] and [3]}}
  %out = npu.instance_normalization %x, %t, %s : tensor<*xf32>
  func.return
}

// -----

func.func @f(%x: tensor<2x3x4xf32>, %s: tensor<3xf32>, %t: tensor<4xf32>) {
  // expected-error @+1 {{npu.instance_normalization: 'bias' and what the other operands call for must have the same shape}}
  %out = npu.instance_normalization %x, %s, %t : tensor<*xf32>
  func.return
}

// -----

func.func @f(%x: tensor<2x3xf32>, %s: tensor<3xf32>) {
  // expected-error @+1 {{npu.group_normalization: 'num_groups' must be at least 1, not 0}}
  %out = npu.group_normalization %x, %s, %s {num_groups = 0} : tensor<*xf32>
  func.return
}

// -----

func.func @f(%x: tensor<3xf32>) {
  // expected-error @+1 {{npu.group_normalization: 'x' must have rank at least 2}}
  %out = npu.group_normalization %x, %x, %x {num_groups = 1} : tensor<*xf32>
  func.return
}

// -----

func.func @f(%x: tensor<2x3xf32>, %s: tensor<3xf32>) {
  // expected-error @+1 {{npu.group_normalization: 3 channels don't divide into 2 groups}}
  %out = npu.group_normalization %x, %s, %s {num_groups = 2} : tensor<*xf32>
  func.return
}

// -----

func.func @f(%x: tensor<2x4xf32>, %s: tensor<2xf32>) {
  // expected-error @+1 {{npu.group_normalization: 'scale' has shape [2], which doesn't broadcast to [4]}}
  %out = npu.group_normalization %x, %s, %s {num_groups = 2} : tensor<*xf32>
  func.return
}

// -----

func.func @f(%x: tensor<2x4xf32>, %s: tensor<4xf32>, %b: tensor<2xf32>) {
  // expected-error @+1 {{npu.group_normalization: 'bias' has shape [2], which doesn't broadcast to [4]}}
  %out = npu.group_normalization %x, %s, %b {num_groups = 2} : tensor<*xf32>
  func.return
}

// -----

func.func @f(%x: tensor<2xf32>) {
  // expected-error @+1 {{npu.lp_normalization: 'p' must be one of 1, 2, not 3}}
  %out = npu.lp_normalization %x {p = 3} : tensor<*xf32>
  func.return
}

// -----

func.func @f(%x: tensor<2xf32>) {
  // expected-error @+1 {{npu.lp_normalization: axis 1 is out of range}}
  %out = npu.lp_normalization %x {axis = 1} : tensor<*xf32>
  func.return
}

// -----

func.func @f(%x: tensor<2x3xf32>) {
  // expected-error @+1 {{npu.lrn: 'size' must be at least 1, not 0}}
  %out = npu.lrn %x {size = 0} : tensor<*xf32>
  func.return
}

// -----

func.func @f(%x: tensor<2xf32>) {
  // expected-error @+1 {{npu.lrn: 'x' must have rank at least 2}}
  %out = npu.lrn %x {size = 1} : tensor<*xf32>
  func.return
}
