// RUN: npu-opt %s --split-input-file --verify-diagnostics

func.func @f(%x: tensor<2x3xf32>, %y: tensor<2x4xf32>) {
  // expected-error @+1 {{npu.concat: operand 1 has shape [2, 4], which differs from [2, 3] outside axis 0}}
  %r = npu.concat %x, %y {axis = 0} : tensor<*xf32>
  func.return
}

// -----

func.func @f(%x: tensor<2x3xf32>) {
  %i = npu.constant dense<2> : tensor<i64>
  // expected-error @+1 {{npu.gather: index 2 is out of range for axis 0 of [2, 3]}}
  %r = npu.gather %x, %i : tensor<*xf32>
  func.return
}

// -----

func.func @f(%x: tensor<2x3xf32>) {
  %t = npu.constant dense<[2]> : tensor<1xi64>
  // expected-error @+1 {{npu.tile: there are 1 repeats for the shape [2, 3]}}
  %r = npu.tile %x, %t : tensor<*xf32>
  func.return
}

// -----

func.func @f(%x: tensor<2x3xf32>) {
  %p = npu.constant dense<[1, 1]> : tensor<2xi64>
  // expected-error @+1 {{npu.pad: 2 axes need 4 pads, not 2}}
  %r = npu.pad %x, %p : tensor<*xf32>
  func.return
}

// -----

func.func @f(%x: tensor<2x3xf32>, %p: tensor<4xi64>) {
  // expected-error @+1 {{npu.pad: constant_value must hold one element, not 6}}
  %r = npu.pad %x, %p, %x : tensor<*xf32>
  func.return
}

// -----

func.func @f(%x: tensor<1x4x2x2xf32>) {
  // expected-error @+1 {{npu.depth_to_space: blocksize must be positive, not 0}}
  %r = npu.depth_to_space %x {blocksize = 0} : tensor<*xf32>
  func.return
}

// -----

func.func @f(%x: tensor<1x6x2x2xf32>) {
  // expected-error @+1 {{npu.depth_to_space: the number of channels, 6, must be a multiple of 4}}
  %r = npu.depth_to_space %x {blocksize = 2} : tensor<*xf32>
  func.return
}

// -----

func.func @f(%x: tensor<2x3xf32>) {
  // expected-error @+1 {{npu.space_to_depth: the input must have rank 4, but has shape [2, 3]}}
  %r = npu.space_to_depth %x {blocksize = 2} : tensor<*xf32>
  func.return
}
