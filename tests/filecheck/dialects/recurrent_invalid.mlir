// RUN: npu-opt %s --split-input-file --verify-diagnostics

func.func @f(%x: tensor<7x2x5xf32>, %w: tensor<1x12x5xf32>, %r: tensor<1x12x3xf32>) {
  // expected-error @+1 {{npu.lstm: 'activations' must name 3 functions, not 1}}
  %out = npu.lstm %x, %w, %r {activations = ["Tanh"]} : tensor<*xf32>
  func.return
}

// -----

func.func @f(%x: tensor<7x2x5xf32>, %w: tensor<1x3x5xf32>, %r: tensor<1x3x3xf32>) {
  // expected-error @+1 {{npu.rnn: "Gelu" is no activation; they are relu, tanh,}}
  %out = npu.rnn %x, %w, %r {activations = ["Gelu"]} : tensor<*xf32>
  func.return
}

// -----

func.func @f(%x: tensor<7x2x5xf32>, %w: tensor<1x3x5xf32>, %r: tensor<1x3x3xf32>) {
  // expected-error @+1 {{npu.rnn: 'clip' must be positive, not 0.0}}
  %out = npu.rnn %x, %w, %r {clip = 0.0} : tensor<*xf32>
  func.return
}

// -----

func.func @f(%x: tensor<7x2x5xf32>, %w: tensor<1x3x5xf32>, %r: tensor<1x3x3xf32>) {
  // expected-error @+1 {{npu.rnn: 'hidden_size' must be at least 1, not 0}}
  %out = npu.rnn %x, %w, %r {hidden_size = 0} : tensor<*xf32>
  func.return
}

// -----

func.func @f(%x: tensor<7x5xf32>, %w: tensor<1x3x5xf32>, %r: tensor<1x3x3xf32>) {
  // expected-error @+1 {{npu.rnn: 'x' must have rank 3, but has shape [7, 5]}}
  %out = npu.rnn %x, %w, %r : tensor<*xf32>
  func.return
}

// -----

func.func @f(%x: tensor<7x2x5xf32>, %w: tensor<1x3x5xf32>, %r: tensor<3x3xf32>) {
  // expected-error @+1 {{npu.rnn: 'r' must have rank 3}}
  %out = npu.rnn %x, %w, %r : tensor<*xf32>
  func.return
}

// -----

func.func @f(%x: tensor<7x2x5xf32>, %w: tensor<1x3x5xf32>, %r: tensor<1x3x3xf32>) {
  // expected-error @+1 {{npu.gru: 'r' and what the other operands call for must have the same shape, but have [1, 3, 3] and [1, 9, 3]}}
  %out = npu.gru %x, %w, %r : tensor<*xf32>
  func.return
}

// -----

func.func @f(%x: tensor<7x2x5xf32>, %w: tensor<1x3x5xf32>, %r: tensor<1x3x3xf32>) {
  // expected-error @+1 {{npu.rnn: 'w' and what the other operands call for must have the same shape, but have [1, 3, 3] and [1, 3, 5]}}
  %out = npu.rnn %x, %r, %r : tensor<*xf32>
  func.return
}

// -----

func.func @f(%x: tensor<7x2x5xf32>, %w: tensor<1x3x5xf32>, %r: tensor<1x3x3xf32>, %b: tensor<1x3xf32>) {
  // expected-error @+1 {{npu.rnn: 'bias' and what the other operands call for must have the same shape, but have [1, 3] and [1, 6]}}
  %out = npu.rnn %x, %w, %r, %b : tensor<*xf32>
  func.return
}

// -----

func.func @f(%x: tensor<7x2x5xf32>, %w: tensor<1x3x5xf32>, %r: tensor<1x3x3xf32>, %n: tensor<7xi32>) {
  // expected-error @+1 {{npu.rnn: 'sequence_lens' and what the other operands call for must have the same shape, but have [7] and [2]}}
  %out = npu.rnn %x, %w, %r, none, %n : tensor<*xf32>
  func.return
}

// -----

func.func @f(%x: tensor<7x2x5xf32>, %w: tensor<1x3x5xf32>, %r: tensor<1x3x3xf32>) {
  // expected-error @+1 {{npu.rnn: 'initial_h' and what the other operands call for must have the same shape, but have [1, 3, 3] and [1, 2, 3]}}
  %out = npu.rnn %x, %w, %r, none, none, %r : tensor<*xf32>
  func.return
}

// -----

func.func @f(%x: tensor<7x2x5xf32>, %w: tensor<1x12x5xf32>, %r: tensor<1x12x3xf32>) {
  // expected-error @+1 {{npu.lstm: 'initial_c' and what the other operands call for must have the same shape, but have [1, 12, 3] and [1, 2, 3]}}
  %out = npu.lstm %x, %w, %r, none, none, none, %r : tensor<*xf32>
  func.return
}

// -----

func.func @f(%x: tensor<7x2x5xf32>, %w: tensor<1x12x5xf32>, %r: tensor<1x12x3xf32>) {
  // expected-error @+1 {{npu.lstm: 'peepholes' and what the other operands call for must have the same shape, but have [1, 12, 3] and [1, 9]}}
  %out = npu.lstm %x, %w, %r, none, none, none, none, %r : tensor<*xf32>
  func.return
}
