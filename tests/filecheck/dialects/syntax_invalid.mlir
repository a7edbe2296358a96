// RUN: npu-opt %s --split-input-file --verify-diagnostics

func.func @f() {
  // expected-error-re @+1 {{{{^}}%missing is not defined above this op}}
  %r = npu.neg %missing : tensor<*xf32>
  func.return
}

// -----

func.func @f(%x: tensor<2x3xf32>) {
  // expected-error @+1 {{has only 1 value}}
  %r = npu.neg %x#1 : tensor<*xf32>
  func.return
}

// -----

func.func @f(%x: tensor<2x3xf32>) {
  // expected-error-re @+1 {{{{^}}after(…) takes !npu.token, not tensor<2x3xf32>}}
  %r = npu.neg %x after(%x) : tensor<*xf32>
  func.return
}

// -----

func.func @f(%x: tensor<2x3xf32>) {
  // expected-error @+1 {{before the result types}}
  %r = npu.neg %x -> tensor<*xf32>
  func.return
}

// -----

func.func @f() {
  // expected-error-re @+1 {{{{^}}expected dense<…> or weights<…>}}
  %r = npu.constant 1 : tensor<i32>
  func.return
}

// -----

func.func @f() {
  // expected-error-re @+1 {{{{^}}a constant needs a tensor type with every size given}}
  %r = npu.constant dense<1> : tensor<?xi32>
  func.return
}

// -----

func.func @f() {
  // expected-error-re @+1 {{{{^}}the rows of this constant differ in length}}
  %r = npu.constant dense<[[1], [2, 3]]> : tensor<2x2xi32>
  func.return
}

// -----

func.func @f() {
  // expected-error-re @+1 {{{{^}}this number doesn't fit i8, which holds -128 to 127}}
  %r = npu.constant dense<300> : tensor<i8>
  func.return
}

// -----

func.func @f() {
  // expected-error-re @+1 {{{{^}}expected an integer for i32, not 1.5}}
  %r = npu.constant dense<1.5> : tensor<i32>
  func.return
}

// -----

func.func @f() {
  // expected-error-re @+1 {{{{^}}this number is too large for f16}}
  %r = npu.constant dense<1.0e9> : tensor<f16>
  func.return
}

// -----

func.func @f() {
  // expected-error @+1 {{NaN and infinities are written as hex bits}}
  %r = npu.constant dense<nan> : tensor<f32>
  func.return
}

// -----

func.func @f() {
  // expected-error-re @+1 {{{{^}}can't open the weights file 'absent.weights'}}
  %r = npu.constant weights<"absent.weights", offset = 0> : tensor<4xf32>
  func.return
}

// -----

func.func @f(%x: tensor<?xf32, #npu.dims<n>>) {
  // expected-error-re @+1 {{{{^}}this dimension divides by zero}}
  %r = npu.neg %x : tensor<?xf32, #npu.dims<n floordiv 0>>
  func.return
}
