func.func @main(%q: tensor<4x16x32xf16>, %k: tensor<4x16x32xf16>, %v: tensor<4x16x32xf16>) -> tensor<16x128xf16> {
  %keys = npu.transpose %k {perm = [0, 2, 1]} : tensor<4x32x16xf16>
  %scores = npu.mat_mul %q, %keys : tensor<4x16x16xf16>
  %scale = npu.constant dense<0.125> : tensor<f16>
  %scaled = npu.mul %scores, %scale : tensor<4x16x16xf16>
  %weights = npu.softmax %scaled : tensor<4x16x16xf16>
  %heads = npu.mat_mul %weights, %v : tensor<4x16x32xf16>
  %merged = npu.transpose %heads {perm = [1, 0, 2]} : tensor<16x4x32xf16>
  %shape = npu.constant dense<[16, 128]> : tensor<2xi64>
  %rows = npu.reshape %merged, %shape : tensor<16x128xf16>
  func.return %rows : tensor<16x128xf16>
}
