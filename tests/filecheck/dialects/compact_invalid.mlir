// RUN: npu-opt %s --split-input-file --verify-diagnostics

func.func @f(%x: tensor<2xi4>) {
  // expected-error @+1 {{npu.add: operand 0 ('a') must be a tensor of numbers, not tensor<2xi4>; cast i4 to a wider type first}}
  %out = npu.add %x, %x : tensor<2xi4>
  func.return
}

// -----

func.func @f(%x: tensor<2xi4>) {
  // expected-error @+1 {{npu.bit_cast: can't read the 4 bits of i4 as the 8 of i8}}
  %out = npu.bit_cast %x {to = 3} : tensor<2xi8>
  func.return
}

// -----

func.func @f(%x: tensor<2xf32>) {
  // expected-error @+1 {{npu.cast: f8E8M0FNU has no even values to round to}}
  %out = npu.cast %x {mode = "rint"} : tensor<2xf8E8M0FNU>
  func.return
}

// -----

func.func @f(%x: tensor<2xi4>, %s: tensor<f8E8M0FNU>) {
  // expected-error @+1 {{with a scale of f8E8M0FNU, 'output_dtype' must name the result's type}}
  %out = npu.dequantize_linear %x, %s : tensor<2xf32>
  func.return
}

// -----

func.func @f(%x: tensor<18xui8>) {
  // expected-error @+1 {{'shape' must list sizes, and end in a multiple of 32, but is [2, 16]}}
  %out = npu.dequantize_packed %x {format = "gguf:q4_0", shape = [2, 16]} : tensor<*xf32>
  func.return
}

// -----

func.func @f(%x: tensor<19xui8>) {
  // expected-error @+1 {{npu.dequantize_packed: 'x' and what the other operands call for}}
  %out = npu.dequantize_packed %x {format = "gguf:q4_0", shape = [32]} : tensor<*xf32>
  func.return
}
