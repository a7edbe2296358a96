// RUN: npu-opt %s --print-op-generic | npu-opt -p npu-infer-shapes | filecheck %s

// CHECK-LABEL: @quantization
func.func @quantization(
    %x: tensor<?x6xf32, #npu.dims<b>>,
    %one: tensor<f32>,
    %each: tensor<6xf32>,
    %zeros: tensor<6xi8>,
    %blocks: tensor<?x2xf16, #npu.dims<b>>) {
  %bytes = npu.quantize_linear %x, %one : tensor<*xui8>
  // CHECK: %bytes = npu.quantize_linear %x, %one : tensor<?x6xui8, #npu.dims<b>>
  %signed = npu.quantize_linear %x, %each, %zeros {precision = 10} : tensor<*xi8>
  // CHECK: %signed = npu.quantize_linear %x, %each, %zeros {precision = 10} : tensor<?x6xi8, #npu.dims<b>>
  %fp8 = npu.quantize_linear %x, %one {output_dtype = 17, saturate = false} : tensor<*xf8E4M3FN>
  // CHECK: %fp8 = npu.quantize_linear %x, %one {output_dtype = 17, saturate = false} : tensor<?x6xf8E4M3FN, #npu.dims<b>>
  %real = npu.dequantize_linear %signed, %each, %zeros : tensor<*xf32>
  // CHECK: %real = npu.dequantize_linear %signed, %each, %zeros : tensor<?x6xf32, #npu.dims<b>>
  %blocked = npu.dequantize_linear %signed, %blocks {block_size = 4} : tensor<*xf16>
  // CHECK: %blocked = npu.dequantize_linear %signed, %blocks {block_size = 4} : tensor<?x6xf16, #npu.dims<b>>
  %y, %scale, %zero = npu.dynamic_quantize_linear %x : tensor<*xui8>, tensor<*xf32>, tensor<*xui8>
  // CHECK: %y, %scale, %zero = npu.dynamic_quantize_linear %x : tensor<?x6xui8, #npu.dims<b>>, tensor<f32>, tensor<ui8>
  func.return
}
