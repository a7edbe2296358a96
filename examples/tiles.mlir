// For backend.py: a strided copy, a splat and an inline constant.
func.func @main(%x: tensor<4x6xf32>) -> tensor<6x4xf32> {
  %half = npu.constant dense<0.5> : tensor<6x4xf32>
  %bias = npu.constant dense<[1.0, 2.0, 3.0, 4.0]> : tensor<4xf32>
  %turned = npu.transpose %x : tensor<6x4xf32>
  %scaled = npu.mul %turned, %half : tensor<6x4xf32>
  %y = npu.add %scaled, %bias : tensor<6x4xf32>
  func.return %y : tensor<6x4xf32>
}
