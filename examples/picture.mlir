// Splits keys into four heads, turns them for a product with queries, and scales them.
func.func @main(%keys: tensor<128x256xbf16>) -> tensor<*xbf16> {
  %shape = npu.constant dense<[0, 4, -1]> : tensor<3xi64>
  %heads = npu.reshape %keys, %shape : tensor<*xbf16>
  %turned = npu.transpose %heads {perm = [1, 2, 0]} : tensor<*xbf16>
  %scale = npu.constant dense<0.125> : tensor<bf16>
  %scaled = npu.mul %turned, %scale : tensor<*xbf16>
  func.return %scaled : tensor<*xbf16>
}
