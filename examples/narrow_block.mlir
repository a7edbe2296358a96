// A bf16 block for `--device`: the product is native, and the sum and the logarithm may need f32.
func.func @main(%x: tensor<8x8xbf16>, %bias: tensor<8xbf16>) -> tensor<8x8xbf16> {
  %product = npu.mat_mul %x, %x : tensor<8x8xbf16>
  %sum = npu.add %product, %bias : tensor<8x8xbf16>
  %log = npu.log %sum : tensor<8x8xbf16>
  func.return %log : tensor<8x8xbf16>
}
