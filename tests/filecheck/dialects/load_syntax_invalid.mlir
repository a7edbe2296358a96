// RUN: npu-opt %s --split-input-file --verify-diagnostics

func.func @f(%x: tensor<2x4xf32>) {
  // expected-error-re @+1 {{{{^}}the layout needs 'strides'}}
  %0 = npu.load %x {layout = #npu.layout<axes = [0], repeats = [2], vectorized = []>} : tensor<*xf32>
  func.return
}

// -----

func.func @f(%x: tensor<2x4xf32>) {
  // expected-error-re @+1 {{{{^}}expected one of axes, repeats, strides, vectorized, offset}}
  %0 = npu.load %x {layout = #npu.layout<axes = [0], repeats = [2], strides = [1], vectorized = [], step = 1>} : tensor<*xf32>
  func.return
}

// -----

func.func @f(%x: tensor<2x4xf32>) {
  // expected-error-re @+1 {{{{^}}'axes' is given twice}}
  %0 = npu.load %x {layout = #npu.layout<axes = [0], repeats = [2], strides = [1], vectorized = [], axes = [0]>} : tensor<*xf32>
  func.return
}

// -----

func.func @f(%x: tensor<2x4xf32>) {
  // expected-error-re @+1 {{{{^}}expected a dimension}}
  %0 = npu.load %x {layout = #npu.layout<axes = [0], repeats = [?], strides = [1], vectorized = []>} : tensor<*xf32>
  func.return
}

// -----

func.func @f(%x: tensor<2x4xf32>) {
  // expected-error-re @+1 {{{{^}}expected one of compact, aligned, nddma}}
  %0 = npu.load %x {layout = #npu.layout<axes = [0], repeats = [2], strides = [1], vectorized = []>, access = #npu.access<copy = fast>} : tensor<*xf32>
  func.return
}

// -----

func.func @f(%x: tensor<2x4xf32>) {
  // expected-error-re @+1 {{{{^}}expected a name}}
  %0 = npu.load %x {layout = #npu.layout<axes = [0], repeats = [2], strides = [1], vectorized = []>, symbols = #npu.symbols<k + 1 = operand 0 axis 0>} : tensor<*xf32>
  func.return
}
