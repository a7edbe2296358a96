func.func @blocked(%x: tensor<1x4xf32>) -> tensor<1x4xf32> {
  %scale = npu.constant dense<[[0.5, 2.0]]> : tensor<1x2xf32>
  %zero = npu.constant dense<[[-1, 2]]> : tensor<1x2xi4>
  %q = npu.quantize_linear %x, %scale, %zero {block_size = 2} : tensor<1x4xi4>
  %y = npu.dequantize_linear %q, %scale, %zero {block_size = 2} : tensor<1x4xf32>
  func.return %y : tensor<1x4xf32>
}

func.func @literals() -> (tensor<3xi8>, tensor<5xui8>, tensor<3xf32>) {
  %bytes = npu.constant dense<"0xF108"> : tensor<3xi4>
  %splat = npu.constant dense<3> : tensor<5xui2>
  %floats = npu.constant dense<[0.5, -6.0, 1.5]> : tensor<3xf4E2M1FN>
  %a = npu.cast %bytes : tensor<3xi8>
  %b = npu.cast %splat : tensor<5xui8>
  %c = npu.cast %floats : tensor<3xf32>
  func.return %a, %b, %c : tensor<3xi8>, tensor<5xui8>, tensor<3xf32>
}

func.func @exponent(%x: tensor<3xf32>) -> tensor<3xui8> {
  %power = npu.cast %x {mode = "floor", saturate = true} : tensor<3xf8E8M0FNU>
  %y = npu.bit_cast %power {to = 2} : tensor<3xui8>
  func.return %y : tensor<3xui8>
}

func.func @gguf(%x: tensor<34xui8>) -> tensor<32xf16> {
  %y = npu.dequantize_packed %x {format = "gguf:q8_0", shape = [32], output_dtype = 10} : tensor<32xf16>
  func.return %y : tensor<32xf16>
}
