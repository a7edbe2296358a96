// RUN: npu-opt %s --split-input-file --verify-diagnostics

func.func @f(%x: tensor<8xf32>, %n: tensor<i64>) {
  // expected-error @+1 {{npu.stft: 'signal' must have rank at least 2}}
  %out = npu.stft %x, %n : tensor<*xf32>
  func.return
}

// -----

func.func @f(%x: tensor<1x8x3xf32>, %n: tensor<i64>) {
  // expected-error @+1 {{npu.stft: the last axis of 'signal' must have size 1 (real) or 2 (complex), not 3}}
  %out = npu.stft %x, %n : tensor<*xf32>
  func.return
}

// -----

func.func @f(%x: tensor<1x8x1xf32>, %n: tensor<2xi64>) {
  // expected-error @+1 {{npu.stft: 'frame_step' must have one element, but has 2}}
  %out = npu.stft %x, %n : tensor<*xf32>
  func.return
}

// -----

func.func @f(%x: tensor<1x8x1xf32>) {
  %n = npu.constant dense<0> : tensor<i64>
  // expected-error @+1 {{npu.stft: 'frame_step' must be at least 1, not 0}}
  %out = npu.stft %x, %n : tensor<*xf32>
  func.return
}

// -----

func.func @f(%x: tensor<1x8x1xf32>, %n: tensor<i64>) {
  %m = npu.constant dense<-1> : tensor<i64>
  // expected-error @+1 {{npu.stft: 'frame_length' must be at least 1, not -1}}
  %out = npu.stft %x, %n, none, %m : tensor<*xf32>
  func.return
}

// -----

func.func @f(%x: tensor<1x8x1xf32>, %n: tensor<i64>) {
  // expected-error @+1 {{npu.stft: 'window' must have rank 1}}
  %out = npu.stft %x, %n, %x : tensor<*xf32>
  func.return
}

// -----

func.func @f(%x: tensor<1x8x1xf32>, %w: tensor<4xf32>) {
  %n = npu.constant dense<2> : tensor<i64>
  // expected-error @+1 {{npu.stft: the window's length and 'frame_length' must be equal, but are 4 and 2}}
  %out = npu.stft %x, %n, %w, %n : tensor<*xf32>
  func.return
}

// -----

func.func @f(%x: tensor<1x8x1xf32>, %n: tensor<i64>, %w: tensor<9xf32>) {
  // expected-error @+1 {{npu.stft: a frame of 9 is longer than the signal, of 8}}
  %out = npu.stft %x, %n, %w : tensor<*xf32>
  func.return
}

// -----

func.func @f(%x: tensor<2xf32>) {
  // expected-error @+1 {{npu.dft: 'input' must have rank at least 2}}
  %out = npu.dft %x : tensor<*xf32>
  func.return
}

// -----

func.func @f(%x: tensor<8x3xf32>) {
  // expected-error @+1 {{npu.dft: the last axis of 'input' must have size 1 (real) or 2 (complex), not 3}}
  %out = npu.dft %x : tensor<*xf32>
  func.return
}

// -----

func.func @f(%x: tensor<1x8x1xf32>) {
  %n = npu.constant dense<0> : tensor<i64>
  // expected-error @+1 {{npu.dft: 'dft_length' must be at least 1, not 0}}
  %out = npu.dft %x, %n : tensor<*xf32>
  func.return
}

// -----

func.func @f(%x: tensor<8x1xf32>, %n: tensor<2xi64>) {
  // expected-error @+1 {{npu.dft: 'axis' must have one element, but has 2}}
  %out = npu.dft %x, none, %n : tensor<*xf32>
  func.return
}

// -----

func.func @f(%x: tensor<1x8x1xf32>) {
  %n = npu.constant dense<3> : tensor<i64>
  // expected-error @+1 {{npu.dft: axis 3 is out of range}}
  %out = npu.dft %x, none, %n : tensor<*xf32>
  func.return
}

// -----

func.func @f(%x: tensor<1x8x1xf32>) {
  %n = npu.constant dense<-1> : tensor<i64>
  // expected-error @+1 {{npu.dft: axis -1 holds the real and imaginary parts, so it can't be transformed}}
  %out = npu.dft %x, none, %n : tensor<*xf32>
  func.return
}
