// RUN: npu-opt %s --split-input-file --verify-diagnostics

func.func @f(%x: tensor<2x3xf32>) {
  %s = npu.constant dense<[-1, -1]> : tensor<2xi64>
  // expected-error @+1 {{npu.reshape: the shape [-1, -1] may hold one -1 and no other negative size}}
  %r = npu.reshape %x, %s : tensor<*xf32>
  func.return
}

// -----

func.func @f(%x: tensor<2x3xf32>) {
  %s = npu.constant dense<[4, 2]> : tensor<2xi64>
  // expected-error @+1 {{npu.reshape: can't reshape [2, 3] to [4, 2]}}
  %r = npu.reshape %x, %s : tensor<*xf32>
  func.return
}

// -----

func.func @f(%x: tensor<2x3xf32>) {
  %s = npu.constant dense<[4, -1]> : tensor<2xi64>
  // expected-error @+1 {{npu.reshape: can't reshape [2, 3] to [4, -1]}}
  %r = npu.reshape %x, %s : tensor<*xf32>
  func.return
}

// -----

func.func @f(%x: tensor<2x3xf32>) {
  %s = npu.constant dense<[2, 3, 0]> : tensor<3xi64>
  // expected-error @+1 {{npu.reshape: entry 2 of the shape is 0, but [2, 3] has no such axis to copy}}
  %r = npu.reshape %x, %s : tensor<*xf32>
  func.return
}

// -----

func.func @f(%x: tensor<2x3xf32>, %s: tensor<i64>) {
  // expected-error @+1 {{npu.reshape: the shape must have rank 1, but has shape []}}
  %r = npu.reshape %x, %s : tensor<*xf32>
  func.return
}

// -----

func.func @f(%x: tensor<2x3xf32>) {
  // expected-error @+1 {{npu.flatten: axis 3 is out of range for [2, 3]}}
  %r = npu.flatten %x {axis = 3} : tensor<*xf32>
  func.return
}

// -----

func.func @f(%x: tensor<2x3xf32>) {
  %a = npu.constant dense<[1]> : tensor<1xi64>
  // expected-error @+1 {{npu.squeeze: can't remove axis 1 of [2, 3]: its size isn't 1}}
  %r = npu.squeeze %x, %a : tensor<*xf32>
  func.return
}

// -----

func.func @f(%x: tensor<2x3xf32>) {
  %a = npu.constant dense<[0, -4]> : tensor<2xi64>
  // expected-error @+1 {{npu.unsqueeze: axes [0, -4] name an axis twice}}
  %r = npu.unsqueeze %x, %a : tensor<*xf32>
  func.return
}

// -----

func.func @f(%x: tensor<2x3xf32>) {
  // expected-error @+1 {{npu.transpose: perm [1, 1] must hold each axis of [2, 3] once}}
  %r = npu.transpose %x {perm = [1, 1]} : tensor<*xf32>
  func.return
}

// -----

func.func @f(%x: tensor<2x3xf32>) {
  %s = npu.constant dense<[4]> : tensor<1xi64>
  // expected-error @+1 {{npu.expand: the shapes [2, 3] and [4] don't broadcast}}
  %r = npu.expand %x, %s : tensor<*xf32>
  func.return
}

// -----

func.func @f(%x: tensor<2x3xf32>) {
  %a = npu.constant dense<[0]> : tensor<1xi64>
  %b = npu.constant dense<[1, 1]> : tensor<2xi64>
  // expected-error @+1 {{npu.slice: starts, ends, axes and steps must have the same length}}
  %r = npu.slice %x, %a, %b : tensor<*xf32>
  func.return
}

// -----

func.func @f(%x: tensor<2x3xf32>) {
  %a = npu.constant dense<[0]> : tensor<1xi64>
  // expected-error @+1 {{npu.slice: a step can't be 0}}
  %r = npu.slice %x, %a, %a, %a, %a : tensor<*xf32>
  func.return
}

// -----

func.func @f(%x: tensor<2x3xf32>) {
  // expected-error @+1 {{npu.split: a size of 3 can't be split into 2 equal parts}}
  %a, %b = npu.split %x {axis = 1} : tensor<*xf32>, tensor<*xf32>
  func.return
}

// -----

func.func @f(%x: tensor<2x3xf32>) {
  // expected-error @+1 {{npu.split: num_outputs is 3, but there are 2 results}}
  %a, %b = npu.split %x {num_outputs = 3} : tensor<*xf32>, tensor<*xf32>
  func.return
}

// -----

func.func @f(%x: tensor<2x3xf32>) {
  %p = npu.constant dense<[1, 2]> : tensor<2xi64>
  // expected-error @+1 {{npu.split: the sum of the parts and the size of axis 0 must be equal, but are 3 and 2}}
  %a, %b = npu.split %x, %p : tensor<*xf32>, tensor<*xf32>
  func.return
}
