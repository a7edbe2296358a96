// RUN: npu-opt %s --split-input-file --verify-diagnostics

func.func @f(%x: tensor<2x6xf32>, %s: tensor<f32>) {
  // expected-error @+1 {{npu.quantize_linear: 'block_size' can't be negative, but is -1}}
  %out = npu.quantize_linear %x, %s {block_size = -1} : tensor<*xui8>
  func.return
}

// -----

func.func @f(%x: tensor<2x6xf32>) {
  // expected-error @+1 {{npu.quantize_linear: without 'block_size', the scale must have rank at most 1}}
  %out = npu.quantize_linear %x, %x : tensor<*xui8>
  func.return
}

// -----

func.func @f(%x: tensor<2x6xf32>, %s: tensor<f32>, %z: tensor<6xui8>) {
  // expected-error @+1 {{npu.quantize_linear: the scale and the zero point must have the same shape, but have [] and [6]}}
  %out = npu.quantize_linear %x, %s, %z : tensor<*xui8>
  func.return
}

// -----

func.func @f(%x: tensor<2x6xf32>, %s: tensor<6xf32>) {
  // expected-error @+1 {{npu.quantize_linear: axis 2 is out of range}}
  %out = npu.quantize_linear %x, %s {axis = 2} : tensor<*xui8>
  func.return
}

// -----

func.func @f(%x: tensor<2x6xf32>, %s: tensor<2xf32>) {
  // expected-error @+1 {{npu.quantize_linear: the scale and what the other operands call for must have the same shape, but have [2] and [6]}}
  %out = npu.quantize_linear %x, %s : tensor<*xui8>
  func.return
}

// -----

func.func @f(%x: tensor<2x6xi8>, %s: tensor<2x3xf32>) {
  // expected-error @+1 {{npu.dequantize_linear: the scale and what the other operands call for must have the same shape, but have [2, 3] and [2, 2]}}
  %out = npu.dequantize_linear %x, %s {block_size = 3} : tensor<*xf32>
  func.return
}

// -----

func.func @f(%x: tensor<2x6xf32>, %s: tensor<f32>) {
  // expected-error @+1 {{npu.quantize_linear: 'output_dtype' must be one of 2 (ui8), 3 (i8),}}
  %out = npu.quantize_linear %x, %s {output_dtype = 1} : tensor<*xf32>
  func.return
}

// -----

func.func @f(%x: tensor<2x6xf32>, %s: tensor<f32>, %z: tensor<ui8>) {
  // expected-error @+1 {{npu.quantize_linear: 'output_dtype' names i8, but the zero point has element type ui8}}
  %out = npu.quantize_linear %x, %s, %z {output_dtype = 3} : tensor<*xi8>
  func.return
}

// -----

func.func @f(%x: tensor<2x6xf32>, %s: tensor<f32>) {
  // expected-error @+1 {{npu.quantize_linear: 'precision' must be one of 1 (f32),}}
  %out = npu.quantize_linear %x, %s {precision = 2} : tensor<*xui8>
  func.return
}

// -----

func.func @f(%x: tensor<2xi8>, %s: tensor<f32>) {
  // expected-error @+1 {{npu.dequantize_linear: 'output_dtype' must be one of 1 (f32), 10 (f16), 16 (bf16), not 3}}
  %out = npu.dequantize_linear %x, %s {output_dtype = 3} : tensor<*xf32>
  func.return
}

// -----

func.func @f(%x: tensor<2xi8>, %s: tensor<f32>, %z: tensor<ui8>) {
  // expected-error @+1 {{npu.dequantize_linear: operand 2 has element type ui8, but operand 0 has i8}}
  %out = npu.dequantize_linear %x, %s, %z : tensor<*xf32>
  func.return
}

// -----

func.func @f(%x: tensor<2xf32>) {
  // expected-error @+1 {{npu.dynamic_quantize_linear: gives 3 results, not 1}}
  %out = npu.dynamic_quantize_linear %x : tensor<*xui8>
  func.return
}
