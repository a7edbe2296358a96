// RUN: npu-opt %s --split-input-file --verify-diagnostics

func.func @f(%x: tensor<2xf32>) {
  %k = npu.constant dense<3> : tensor<1xi64>
  // expected-error @+1 {{npu.top_k: k is 3, but must lie in [0, 2]}}
  %r, %i = npu.top_k %x, %k : tensor<*xf32>, tensor<*xi64>
  func.return
}

// -----

func.func @f(%x: tensor<2xf32>, %k: tensor<2xi64>) {
  // expected-error @+1 {{npu.top_k: k must hold one element, but has shape [2]}}
  %r, %i = npu.top_k %x, %k : tensor<*xf32>, tensor<*xi64>
  func.return
}

// -----

func.func @f(%x: tensor<2xf32>, %k: tensor<1xi64>) {
  // expected-error @+1 {{npu.top_k: axis 1 is out of range}}
  %r, %i = npu.top_k %x, %k {axis = 1} : tensor<*xf32>, tensor<*xi64>
  func.return
}

// -----

func.func @f(%x: tensor<f32>, %axis: tensor<i64>) {
  // expected-error @+1 {{npu.cum_sum: x must have rank at least 1, but has shape []}}
  %r = npu.cum_sum %x, %axis : tensor<*xf32>
  func.return
}

// -----

func.func @f(%x: tensor<2xf32>) {
  %axis = npu.constant dense<-2> : tensor<i64>
  // expected-error @+1 {{npu.cum_sum: axis -2 is out of range}}
  %r = npu.cum_sum %x, %axis : tensor<*xf32>
  func.return
}
