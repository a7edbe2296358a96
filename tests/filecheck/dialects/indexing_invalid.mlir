// RUN: npu-opt %s --split-input-file --verify-diagnostics

func.func @f(%x: tensor<2x3xf32>, %i: tensor<2xi64>) {
  // expected-error @+1 {{npu.gather_elements: data and indices must have one rank, but are [2, 3] and [2]}}
  %r = npu.gather_elements %x, %i : tensor<*xf32>
  func.return
}

// -----

func.func @f(%x: tensor<2x3xf32>, %i: tensor<2x4xi64>) {
  // expected-error @+1 {{npu.gather_elements: indices [2, 4] reach past data [2, 3] on axis 1}}
  %r = npu.gather_elements %x, %i : tensor<*xf32>
  func.return
}

// -----

func.func @f(%x: tensor<*xf32>, %i: tensor<2xi64>) {
  // expected-error @+1 {{npu.gather_elements: axis 1 is out of range}}
  %r = npu.gather_elements %x, %i {axis = 1} : tensor<*xf32>
  func.return
}

// -----

func.func @f(%x: tensor<2xf32>, %i: tensor<1xi64>) {
  // expected-error @+1 {{npu.gather_nd: batch_dims can't be negative, but is -1}}
  %r = npu.gather_nd %x, %i {batch_dims = -1} : tensor<*xf32>
  func.return
}

// -----

func.func @f(%x: tensor<2xf32>, %i: tensor<2x1xi64>) {
  // expected-error @+1 {{npu.gather_nd: data must have rank at least 2, but has shape [2]}}
  %r = npu.gather_nd %x, %i {batch_dims = 1} : tensor<*xf32>
  func.return
}

// -----

func.func @f(%x: tensor<2xf32>, %i: tensor<2xi64>) {
  // expected-error @+1 {{npu.gather_nd: an index has 2 coordinates, but data [2] has room for 1}}
  %r = npu.gather_nd %x, %i : tensor<*xf32>
  func.return
}

// -----

func.func @f(%x: tensor<2x3xf32>, %i: tensor<3x1xi64>) {
  // expected-error @+1 {{npu.gather_nd: the batches of data [2, 3] and indices [3, 1] don't match}}
  %r = npu.gather_nd %x, %i {batch_dims = 1} : tensor<*xf32>
  func.return
}

// -----

func.func @f(%x: tensor<2xf32>, %i: tensor<1xi64>) {
  // expected-error @+1 {{npu.scatter_elements: indices and updates must have the same shape, but have [1] and [2]}}
  %r = npu.scatter_elements %x, %i, %x : tensor<*xf32>
  func.return
}

// -----

func.func @f(%x: tensor<2xi1>, %i: tensor<2xi64>) {
  // expected-error @+1 {{npu.scatter_elements: booleans have no mean}}
  %r = npu.scatter_elements %x, %i, %x {reduction = "mean"} : tensor<*xi1>
  func.return
}

// -----

func.func @f(%x: tensor<2xf32>, %i: tensor<3x1xi64>) {
  // expected-error @+1 {{npu.scatter_nd: the indexed slices and updates must have the same shape, but have [3] and [2]}}
  %r = npu.scatter_nd %x, %i, %x : tensor<*xf32>
  func.return
}

// -----

func.func @f(%x: tensor<2xf32>, %i: tensor<i64>) {
  // expected-error @+1 {{npu.scatter_nd: indices must have rank at least 1, but has shape []}}
  %r = npu.scatter_nd %x, %i, %x : tensor<*xf32>
  func.return
}

// -----

func.func @f(%i: tensor<2xi64>) {
  // expected-error @+1 {{npu.one_hot: depth must hold one element, but has shape [2]}}
  %r = npu.one_hot %i, %i, %i : tensor<*xi64>
  func.return
}

// -----

func.func @f(%i: tensor<2xi64>) {
  %depth = npu.constant dense<-1> : tensor<i64>
  // expected-error @+1 {{npu.one_hot: depth can't be negative, but is -1}}
  %r = npu.one_hot %i, %depth, %i : tensor<*xi64>
  func.return
}

// -----

func.func @f(%i: tensor<1xi64>) {
  // expected-error @+1 {{npu.one_hot: values must be [off, on], but has shape [1]}}
  %r = npu.one_hot %i, %i, %i : tensor<*xi64>
  func.return
}

// -----

func.func @f(%i: tensor<2xi64>, %depth: tensor<i64>) {
  // expected-error @+1 {{npu.one_hot: axis 2 is out of range}}
  %r = npu.one_hot %i, %depth, %i {axis = 2} : tensor<*xi64>
  func.return
}

// -----

func.func @f(%x: tensor<2xf32>) {
  // expected-error @+1 {{npu.trilu: input must have rank at least 2, but has shape [2]}}
  %r = npu.trilu %x : tensor<*xf32>
  func.return
}

// -----

func.func @f(%x: tensor<2x2xf32>, %k: tensor<2xi64>) {
  // expected-error @+1 {{npu.trilu: k must hold one element, but has shape [2]}}
  %r = npu.trilu %x, %k : tensor<*xf32>
  func.return
}
