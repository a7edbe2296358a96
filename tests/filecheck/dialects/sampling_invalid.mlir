// RUN: npu-opt %s --split-input-file --verify-diagnostics

func.func @f(%x: tensor<1x2xf32>, %g: tensor<1x4x1xf32>) {
  // expected-error @+1 {{npu.grid_sample: 'x' must have rank at least 3}}
  %out = npu.grid_sample %x, %g : tensor<*xf32>
  func.return
}

// -----

func.func @f(%x: tensor<1x2x3xf32>, %g: tensor<1x4xf32>) {
  // expected-error @+1 {{npu.grid_sample: 'grid' must have rank at least 3}}
  %out = npu.grid_sample %x, %g : tensor<*xf32>
  func.return
}

// -----

func.func @f(%x: tensor<1x2x3xf32>, %g: tensor<1x4x4x2xf32>) {
  // expected-error @+1 {{npu.grid_sample: 'grid' must have rank 3}}
  %out = npu.grid_sample %x, %g : tensor<*xf32>
  func.return
}

// -----

func.func @f(%x: tensor<1x2x3xf32>, %g: tensor<1x4x2xf32>) {
  // expected-error @+1 {{npu.grid_sample: the last size of 'grid' and the number of spatial axes must be equal, but are 2 and 1}}
  %out = npu.grid_sample %x, %g : tensor<*xf32>
  func.return
}

// -----

func.func @f(%x: tensor<1x2x3xf32>, %g: tensor<2x4x1xf32>) {
  // expected-error @+1 {{npu.grid_sample: the batches of 'x' and 'grid' must be equal, but are 1 and 2}}
  %out = npu.grid_sample %x, %g : tensor<*xf32>
  func.return
}
