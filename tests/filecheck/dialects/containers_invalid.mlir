// RUN: npu-opt %s --split-input-file --verify-diagnostics

func.func @main(%x: tensor<2xf32>, %i: tensor<i64>) {
  // expected-error @+1 {{operand 0 ('sequence') must be a sequence, not tensor<2xf32>}}
  %y = npu.sequence_at %x, %i : tensor<*xf32>
  func.return
}

// -----

func.func @main(%s: !npu.sequence<f32>, %i: tensor<2xi64>) {
  // expected-error @+1 {{the position must hold one element, but has shape [2]}}
  %y = npu.sequence_erase %s, %i : !npu.sequence<f32>
  func.return
}

// -----

func.func @main(%s: !npu.sequence<f32>, %x: tensor<2xf16>) {
  // expected-error @+1 {{a tensor of f16 can't join a sequence of f32}}
  %y = npu.sequence_insert %s, %x : !npu.sequence<f32>
  func.return
}

// -----

func.func @main(%x: tensor<4xf32>) {
  %size = npu.constant dense<0> : tensor<i64>
  // expected-error @+1 {{a scalar split must be at least 1, not 0}}
  %y = npu.split_to_sequence %x, %size : !npu.sequence<f32>
  func.return
}

// -----

func.func @main() {
  // expected-error @+1 {{needs an operand, or else the property 'type'}}
  %y = npu.optional : !npu.optional<f32>
  func.return
}

// -----

func.func @main(%o: !npu.optional<f32>) {
  // expected-error @+1 {{an optional holds a tensor or a sequence, not !npu.optional<f32>}}
  %y = npu.optional %o : !npu.optional<f32>
  func.return
}

// -----

// expected-error @+1 {{!npu.sequence takes an element type such as f32, not tensor<2xf32>}}
func.func private @main(!npu.sequence<tensor<2xf32>>)

// -----

func.func @main(%x: tensor<2xf32>, %u: tensor<2x!npu.unknown>) {
  // expected-error @+1 {{operand 1 has element type !npu.unknown, but operand 0 has f32}}
  %y = npu.add %x, %u : tensor<2xf32>
  func.return
}
