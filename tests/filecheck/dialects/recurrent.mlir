// RUN: npu-opt %s --print-op-generic | npu-opt -p npu-infer-shapes | filecheck %s

// CHECK-LABEL: @rnn
func.func @rnn(%x: tensor<?x?x5xf32, #npu.dims<b, s>>, %w: tensor<1x3x5xf32>, %r: tensor<1x3x3xf32>) {
  %all, %last = npu.rnn %x, %w, %r {activations = ["Relu"], layout = 1} : tensor<*xf32>, tensor<*xf32>
  // CHECK: %all, %last = npu.rnn %x, %w, %r {activations = ["Relu"], layout = 1} : tensor<?x?x1x3xf32, #npu.dims<b, s>>, tensor<?x1x3xf32, #npu.dims<b>>
  func.return
}

// CHECK-LABEL: @gru
func.func @gru(
    %x: tensor<?x?x5xf32, #npu.dims<s, b>>,
    %w: tensor<1x9x5xf32>,
    %r: tensor<1x9x3xf32>,
    %lengths: tensor<?xi32, #npu.dims<b>>) {
  %all, %last = npu.gru %x, %w, %r, none, %lengths {linear_before_reset = true} : tensor<*xf32>, tensor<*xf32>
  // CHECK: %all, %last = npu.gru %x, %w, %r, none, %lengths {linear_before_reset = true} : tensor<?x1x?x3xf32, #npu.dims<s, b>>, tensor<1x?x3xf32, #npu.dims<b>>
  func.return
}

// CHECK-LABEL: @lstm
func.func @lstm(
    %x: tensor<?x?x5xf32, #npu.dims<s, b>>,
    %w: tensor<2x12x5xf32>,
    %r: tensor<2x12x3xf32>,
    %bias: tensor<2x24xf32>) {
  %all, %h, %c = npu.lstm %x, %w, %r, %bias {direction = "bidirectional", hidden_size = 3} : tensor<*xf32>, tensor<*xf32>, tensor<*xf32>
  // CHECK: %all, %h, %c = npu.lstm %x, %w, %r, %bias {direction = "bidirectional", hidden_size = 3} : tensor<?x2x?x3xf32, #npu.dims<s, b>>, tensor<2x?x3xf32, #npu.dims<b>>, tensor<2x?x3xf32, #npu.dims<b>>
  func.return
}
