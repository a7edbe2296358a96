func.func @main(%x: tensor<4x8xf32>) -> tensor<4x8xf32> {
  %twice = npu.add %x, %x : tensor<4x8xf32>
  %gate = npu.sigmoid %twice : tensor<4x8xf32>
  %y = npu.mul %x, %gate : tensor<4x8xf32>
  func.return %y : tensor<4x8xf32>
}
