// RUN: npu-opt %s --split-input-file --parsing-diagnostics | filecheck %s

// CHECK: error: the layout needs 'strides'
func.func @f(%x: tensor<2x4xf32>) {
  %0 = npu.load %x {layout = #npu.layout<axes = [0], repeats = [2], vectorized = []>} : tensor<*xf32>
  func.return
}

// -----

// CHECK: error: expected one of axes, repeats, strides, vectorized, offset
func.func @f(%x: tensor<2x4xf32>) {
  %0 = npu.load %x {layout = #npu.layout<axes = [0], repeats = [2], strides = [1], vectorized = [], step = 1>} : tensor<*xf32>
  func.return
}

// -----

// CHECK: error: 'axes' is given twice
func.func @f(%x: tensor<2x4xf32>) {
  %0 = npu.load %x {layout = #npu.layout<axes = [0], repeats = [2], strides = [1], vectorized = [], axes = [0]>} : tensor<*xf32>
  func.return
}

// -----

// CHECK: error: expected a dimension
func.func @f(%x: tensor<2x4xf32>) {
  %0 = npu.load %x {layout = #npu.layout<axes = [0], repeats = [?], strides = [1], vectorized = []>} : tensor<*xf32>
  func.return
}

// -----

// CHECK: error: expected one of compact, aligned, nddma
func.func @f(%x: tensor<2x4xf32>) {
  %0 = npu.load %x {layout = #npu.layout<axes = [0], repeats = [2], strides = [1], vectorized = []>, access = #npu.access<copy = fast>} : tensor<*xf32>
  func.return
}

// -----

// CHECK: error: expected a name
func.func @f(%x: tensor<2x4xf32>) {
  %0 = npu.load %x {layout = #npu.layout<axes = [0], repeats = [2], strides = [1], vectorized = []>, symbols = #npu.symbols<k + 1 = operand 0 axis 0>} : tensor<*xf32>
  func.return
}
