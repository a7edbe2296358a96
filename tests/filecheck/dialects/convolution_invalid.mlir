// RUN: npu-opt %s --split-input-file --verify-diagnostics

func.func @f(%x: tensor<1x4x5xf32>, %w: tensor<6x4x3xf32>) {
  // expected-error @+1 {{npu.conv: 'group' must be at least 1, not 0}}
  %out = npu.conv %x, %w {group = 0} : tensor<*xf32>
  func.return
}

// -----

func.func @f(%x: tensor<1x4xf32>, %w: tensor<6x4x3xf32>) {
  // expected-error @+1 {{npu.conv: 'x' must have rank at least 3, but has shape [1, 4]}}
  %out = npu.conv %x, %w : tensor<*xf32>
  func.return
}

// -----

func.func @f(%x: tensor<1x4x5xf32>, %w: tensor<6x4xf32>) {
  // expected-error @+1 {{npu.conv: 'w' must have rank at least 3}}
  %out = npu.conv %x, %w : tensor<*xf32>
  func.return
}

// -----

func.func @f(%x: tensor<1x4x5xf32>, %w: tensor<6x4x3x3xf32>) {
  // expected-error @+1 {{npu.conv: 'w' must have rank 3, but has shape [6, 4, 3, 3]}}
  %out = npu.conv %x, %w : tensor<*xf32>
  func.return
}

// -----

func.func @f(%x: tensor<1x4x5xf32>, %w: tensor<6x4x3xf32>) {
  // expected-error @+1 {{npu.conv: the kernel in 'w' and 'kernel_shape' must have the same shape, but have [3] and [2]}}
  %out = npu.conv %x, %w {kernel_shape = [2]} : tensor<*xf32>
  func.return
}

// -----

func.func @f(%x: tensor<1x4x5xf32>, %w: tensor<6x4x0xf32>) {
  // expected-error @+1 {{npu.conv: the kernel in 'w' is empty}}
  %out = npu.conv %x, %w : tensor<*xf32>
  func.return
}

// -----

func.func @f(%x: tensor<1x4x5xf32>, %w: tensor<6x4x3xf32>) {
  // expected-error @+1 {{npu.conv: the 6 filters in 'w' don't divide into 4 groups}}
  %out = npu.conv %x, %w {group = 4} : tensor<*xf32>
  func.return
}

// -----

func.func @f(%x: tensor<1x4x5xf32>, %w: tensor<6x4x3xf32>) {
  // expected-error @+1 {{npu.conv: the channels of 'x' and those that 'w' reads must be equal, but are 4 and 8}}
  %out = npu.conv %x, %w {group = 2} : tensor<*xf32>
  func.return
}

// -----

func.func @f(%x: tensor<1x4x5xf32>, %w: tensor<6x4x3xf32>, %b: tensor<4xf32>) {
  // expected-error @+1 {{npu.conv: 'bias' and what the other operands call for must have the same shape, but have [4] and [6]}}
  %out = npu.conv %x, %w, %b : tensor<*xf32>
  func.return
}

// -----

func.func @f(%x: tensor<1x4x5xf32>, %w: tensor<6x4x3xf32>) {
  // expected-error @+1 {{npu.conv: the window spans 7, but axis 2 has size 5 with its padding}}
  %out = npu.conv %x, %w {dilations = [3]} : tensor<*xf32>
  func.return
}

// -----

func.func @f(%x: tensor<1x4x5xf32>, %w: tensor<6x4x3xf32>) {
  // expected-error @+1 {{npu.conv: 'pads' must have 2 entries, two for each spatial axis, not 1}}
  %out = npu.conv %x, %w {pads = [1]} : tensor<*xf32>
  func.return
}

// -----

func.func @f(%x: tensor<1x4x5xf32>, %w: tensor<6x4x3xf32>) {
  // expected-error @+1 {{npu.conv: 'strides' must have 1 number, one for each spatial axis, not 2}}
  %out = npu.conv %x, %w {strides = [1, 1]} : tensor<*xf32>
  func.return
}

// -----

func.func @f(%x: tensor<1x4x5xf32>, %w: tensor<6x4x3xf32>) {
  // expected-error @+1 {{npu.conv: each entry of 'dilations' must be at least 1, but they are [0]}}
  %out = npu.conv %x, %w {dilations = [0]} : tensor<*xf32>
  func.return
}

// -----

func.func @f(%x: tensor<1x4x5xf32>, %w: tensor<6x4x3xf32>) {
  // expected-error @+1 {{npu.conv: 'auto_pad' must be one of "NOTSET", "SAME_UPPER", "SAME_LOWER", "VALID", not "SAME"}}
  %out = npu.conv %x, %w {auto_pad = "SAME"} : tensor<*xf32>
  func.return
}

// -----

func.func @f(%x: tensor<1x4x5xf32>, %w: tensor<4x2x3xf32>) {
  // expected-error @+1 {{npu.conv_transpose: 'pads' trims 8 from axis 2, of size 7}}
  %out = npu.conv_transpose %x, %w {pads = [4, 4]} : tensor<*xf32>
  func.return
}

// -----

func.func @f(%x: tensor<1x4x5xf32>, %w: tensor<4x2x3xf32>) {
  // expected-error @+1 {{npu.conv_transpose: each entry of 'output_padding' must be at least 0}}
  %out = npu.conv_transpose %x, %w {output_padding = [-1]} : tensor<*xf32>
  func.return
}

// -----

func.func @f(%x: tensor<1x4x5xf32>, %w: tensor<4x2x3xf32>) {
  // expected-error @+1 {{npu.conv_transpose: 'output_shape' must have 1 number}}
  %out = npu.conv_transpose %x, %w {output_shape = [7, 7]} : tensor<*xf32>
  func.return
}
