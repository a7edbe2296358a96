// RUN: npu-opt %s --split-input-file --verify-diagnostics

func.func @f(%x: tensor<1x2x3xf32>) {
  // expected-error @+1 {{npu.max_pool: needs the property 'kernel_shape'}}
  %out = npu.max_pool %x : tensor<*xf32>
  func.return
}

// -----

func.func @f(%x: tensor<1x2x3xf32>) {
  // expected-error @+1 {{npu.max_pool: 'kernel_shape' is empty}}
  %out = npu.max_pool %x {kernel_shape = []} : tensor<*xf32>
  func.return
}

// -----

func.func @f(%x: tensor<1x2x3xf32>) {
  // expected-error @+1 {{npu.max_pool: each entry of 'kernel_shape' must be at least 1}}
  %out = npu.max_pool %x {kernel_shape = [0]} : tensor<*xf32>
  func.return
}

// -----

func.func @f(%x: tensor<1x2x3xf32>) {
  // expected-error @+1 {{npu.average_pool: 'x' must have rank 4, but has shape [1, 2, 3]}}
  %out = npu.average_pool %x {kernel_shape = [2, 2]} : tensor<*xf32>
  func.return
}

// -----

func.func @f(%x: tensor<1x2x3xf32>) {
  // expected-error @+1 {{npu.average_pool: the window spans 9, but axis 2 has size 3 with its padding}}
  %out = npu.average_pool %x {kernel_shape = [9]} : tensor<*xf32>
  func.return
}

// -----

func.func @f(%x: tensor<1x2x3xf32>) {
  // expected-error @+1 {{npu.max_pool: 'storage_order' must be one of 0, 1, not 2}}
  %out = npu.max_pool %x {kernel_shape = [2], storage_order = 2} : tensor<*xf32>
  func.return
}

// -----

func.func @f(%x: tensor<1x2x3xf32>) {
  // expected-error @+1 {{npu.lp_pool: 'p' must be at least 1, not 0}}
  %out = npu.lp_pool %x {kernel_shape = [2], p = 0} : tensor<*xf32>
  func.return
}

// -----

func.func @f(%x: tensor<1x2x3xf32>) {
  // expected-error @+1 {{npu.global_lp_pool: 'p' must be at least 1, not -1}}
  %out = npu.global_lp_pool %x {p = -1} : tensor<*xf32>
  func.return
}

// -----

func.func @f(%x: tensor<1x2xf32>) {
  // expected-error @+1 {{npu.global_average_pool: 'x' must have rank at least 3}}
  %out = npu.global_average_pool %x : tensor<*xf32>
  func.return
}
