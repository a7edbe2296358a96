func.func @gather_block_quantized(%indices: tensor<3xi64>) -> (tensor<3x32xf32>) {
  %data = npu.constant dense<[[248, 239, 138, 144, 154, 121, 54, 131, 244, 170, 118, 238, 199, 184, 225, 151], [151, 3, 37, 23, 4, 102, 216, 59, 138, 212, 147, 57, 183, 111, 26, 206], [8, 219, 227, 52, 185, 216, 105, 137, 250, 53, 163, 56, 30, 216, 122, 198]]> : tensor<3x16xui8>
  %scales = npu.constant dense<[[0.2691551148891449, 0.8074805736541748], [0.8600810766220093, 0.3446771502494812], [0.25008490681648254, 0.284087210893631]]> : tensor<3x2xf32>
  %zeros = npu.constant dense<[[250], [64], [148]]> : tensor<3x1xui8>
  %rows = npu_ort.gather_block_quantized %data, %indices, %scales, %zeros {bits = 4, block_size = 16, gather_axis = 0, quantize_axis = -1} : tensor<3x32xf32>
  func.return %rows : tensor<3x32xf32>
}
