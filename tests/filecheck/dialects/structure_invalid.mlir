// RUN: npu-opt %s --split-input-file --verify-diagnostics

func.func @f(%x: tensor<2x3xf32>) {
  // expected-error @+1 {{npu.add: operand 0 ('a') is required, so it can't be none}}
  %r = npu.add none, %x : tensor<*xf32>
  func.return
}

// -----

func.func @f(%x: tensor<2x3xf32>) {
  // expected-error @+1 {{npu.neg: gives 1 result, not 2}}
  %a, %b = npu.neg %x : tensor<*xf32>, tensor<*xf32>
  func.return
}

// -----

func.func @f(%x: tensor<2x3xf32>) {
  // expected-error @+1 {{npu.pack: has no property 'axes'; it has axis, N}}
  %r = npu.pack %x {axes = 1} : tensor<*xf32>
  func.return
}

// -----

func.func @f(%x: tensor<2x3xf32>) {
  // expected-error @+1 {{npu.concat: needs the property 'axis'}}
  %r = npu.concat %x : tensor<*xf32>
  func.return
}

// -----

func.func @f(%x: tensor<2x3xf32>) {
  // expected-error @+1 {{npu.pack: 'axis' must be a 64-bit integer}}
  %r = npu.pack %x {axis = "last"} : tensor<*xf32>
  func.return
}

// -----

func.func @f(%x: tensor<2x3xf32>) {
  // expected-error @+1 {{npu.mod: 'fmod' must be one of 0, 1, not 2}}
  %r = npu.mod %x, %x {fmod = 2} : tensor<*xf32>
  func.return
}

// -----

func.func @f(%x: tensor<2x3xf32>) {
  // expected-error @+1 {{'skipped' names operand 3, which no given operand follows}}
  %r = "npu.clip"(%x) <{skipped = array<i64: 3>}> : (tensor<2x3xf32>) -> tensor<*xf32>
  func.return
}

// -----

func.func @f(%x: tensor<2x3xf32>) {
  // expected-error @+1 {{npu.neg: takes 0 regions, not 1}}
  %r = npu.neg %x : tensor<*xf32> {
    npu.yield
  }
  func.return
}

// -----

func.func @f(%x: tensor<2x3xf32>) {
  // expected-error @+1 {{has 1 dynamic size, but #npu.dims lists 2}}
  %r = npu.neg %x : tensor<?x3xf32, #npu.dims<a, b>>
  func.return
}

// -----

func.func @f(%x: tensor<?xf32, #npu.dims<n>>) {
  // expected-error @+1 {{npu.neg: the result is declared as tensor<?xf32, #npu.dims<n + 1>>, which contradicts the inferred tensor<?xf32, #npu.dims<n>>}}
  %r = npu.neg %x : tensor<?xf32, #npu.dims<n + 1>>
  func.return
}

// -----

func.func @f() {
  // expected-error @+1 {{npu.neg: operand 0 is used before it is defined}}
  %r = "npu.neg"(%r) : (tensor<2xf32>) -> tensor<2xf32>
  func.return
}
