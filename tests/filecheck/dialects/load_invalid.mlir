// RUN: npu-opt %s --split-input-file --verify-diagnostics

func.func @f(%x: tensor<2x4xf32>) {
  // expected-error @+1 {{npu.load: the vectorized id 2 is not in axes [0, 1]}}
  %0 = npu.load %x {layout = #npu.layout<axes = [0, 1], repeats = [2, 4], strides = [4, 1], vectorized = [2]>} : tensor<*xf32>
  func.return
}

// -----

func.func @f(%x: tensor<2x4xf32>) {
  // expected-error @+1 {{npu.load: axes [3, 3] lists an id twice}}
  %0 = npu.load %x {layout = #npu.layout<axes = [3, 3], repeats = [2, 4], strides = [4, 1], vectorized = []>} : tensor<*xf32>
  func.return
}

// -----

func.func @f(%x: tensor<2x4xf32>) {
  // expected-error @+1 {{npu.load: vectorized [1, 1] lists an id twice}}
  %0 = npu.load %x {layout = #npu.layout<axes = [0, 1], repeats = [2, 4], strides = [4, 1], vectorized = [1, 1]>} : tensor<*xf32>
  func.return
}

// -----

func.func @f(%x: tensor<2x4xf32>) {
  // expected-error @+1 {{npu.load: axes, repeats and strides must have one length, but have 2, 2 and 1}}
  %0 = npu.load %x {layout = #npu.layout<axes = [0, 1], repeats = [2, 4], strides = [1], vectorized = []>} : tensor<*xf32>
  func.return
}

// -----

func.func @f(%x: tensor<2x4xf32>) {
  // expected-error @+1 {{npu.load: axes, repeats and strides must have one length, but have 1, 2 and 2}}
  %0 = npu.load %x {layout = #npu.layout<axes = [0], repeats = [2, 4], strides = [4, 1], vectorized = []>} : tensor<*xf32>
  func.return
}

// -----

func.func @f(%x: tensor<2x4xf32>) {
  // expected-error @+1 {{npu.load: reads out of bounds: element 8 of an operand that has 8}}
  %0 = npu.load %x {layout = #npu.layout<axes = [0, 1], repeats = [2, 4], strides = [5, 1], vectorized = []>} : tensor<*xf32>
  func.return
}

// -----

func.func @f(%x: tensor<2x4xf32>) {
  // expected-error @+1 {{npu.load: reads out of bounds: element -1 of an operand that has 8}}
  %0 = npu.load %x {layout = #npu.layout<axes = [0], repeats = [4], strides = [-1], vectorized = [], offset = 2>} : tensor<*xf32>
  func.return
}

// -----

func.func @f(%x: tensor<?xf32, #npu.dims<n>>) {
  // expected-error @+1 {{npu.load: reads out of bounds: element n of an operand that has n}}
  %0 = npu.load %x {layout = #npu.layout<axes = [0], repeats = [n], strides = [1], vectorized = [], offset = 1>} : tensor<*xf32>
  func.return
}

// -----

func.func @f(%x: tensor<?xf32, #npu.dims<n>>) {
  // expected-error @+1 {{npu.load: reads out of bounds: element 2 * n - 1 of an operand that has n}}
  %0 = npu.load %x {layout = #npu.layout<axes = [0, 1], repeats = [2, n], strides = [n, 1], vectorized = []>} : tensor<*xf32>
  func.return
}

// -----

func.func @f(%x: tensor<2x4xf32>) {
  // expected-error @+1 {{npu.load: the layout's symbol 'k' is no dimension of a function argument or of an operand}}
  %0 = npu.load %x {layout = #npu.layout<axes = [0], repeats = [2], strides = [k], vectorized = []>} : tensor<*xf32>
  func.return
}

// -----

func.func @f(%x: tensor<?xf32, #npu.dims<2 * n>>) {
  // expected-error @+1 {{npu.load: the layout's symbol 'n' is no dimension of a function argument or of an operand}}
  %0 = npu.load %x {layout = #npu.layout<axes = [0], repeats = [n], strides = [1], vectorized = []>} : tensor<*xf32>
  func.return
}

// -----

func.func @f(%x: tensor<2x4xf32>) {
  // expected-error @+1 {{npu.load: 'k' is a size of operand 1, but the op has 1 operand}}
  %0 = npu.load %x {layout = #npu.layout<axes = [0], repeats = [k], strides = [1], vectorized = []>, symbols = #npu.symbols<k = operand 1 axis 0>} : tensor<*xf32>
  func.return
}

// -----

func.func @f(%x: tensor<2x4xf32>) {
  // expected-error @+1 {{npu.load: 'k' is axis 2 of operand 0, which has shape [2, 4]}}
  %0 = npu.load %x {layout = #npu.layout<axes = [0], repeats = [k], strides = [1], vectorized = []>, symbols = #npu.symbols<k = operand 0 axis 2>} : tensor<*xf32>
  func.return
}

// -----

func.func @f(%x: tensor<2x4xf32>) {
  // expected-error @+1 {{npu.load: the shape [-1] has a size that is negative}}
  %0 = npu.load %x {layout = #npu.layout<axes = [0], repeats = [-1], strides = [1], vectorized = []>} : tensor<*xf32>
  func.return
}

// -----

func.func @f(%x: tensor<2x4xf32>) {
  // expected-error @+1 {{npu.load: the result is declared as tensor<3xf32>, which contradicts the inferred tensor<2xf32>}}
  %0 = npu.load %x {layout = #npu.layout<axes = [0], repeats = [2], strides = [1], vectorized = []>} : tensor<3xf32>
  func.return
}

// -----

func.func @f(%x: tensor<2x4xf32>) {
  // expected-error @+1 {{npu.load: the result is declared as tensor<2xf16>, which contradicts the inferred tensor<2xf32>}}
  %0 = npu.load %x {layout = #npu.layout<axes = [0], repeats = [2], strides = [1], vectorized = []>} : tensor<2xf16>
  func.return
}

// -----

func.func @f(%x: tensor<2x4xf32>) {
  // expected-error @+1 {{npu.load: 'access' must be #npu.access<…>, not 3}}
  %0 = npu.load %x {layout = #npu.layout<axes = [0], repeats = [2], strides = [1], vectorized = []>, access = 3} : tensor<*xf32>
  func.return
}

// -----

func.func @f(%x: tensor<2xf32>) {
  // expected-error @+1 {{npu.load: needs the property 'layout'}}
  %0 = npu.load %x : tensor<2xf32>
  func.return
}

// -----

func.func @f(%x: tensor<2x4xf32>) {
  // expected-error @+1 {{npu.load: takes at least 1 operand, not 0}}
  %0 = npu.load {layout = #npu.layout<axes = [0], repeats = [2], strides = [1], vectorized = []>} : tensor<*xf32>
  func.return
}
