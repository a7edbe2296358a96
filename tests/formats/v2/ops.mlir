func.func @flattening_softmax(%x: tensor<2x2x3xf32>) -> tensor<2x2x3xf32> {
  %y = npu.softmax %x {axis = 1, flattens = true} : tensor<2x2x3xf32>
  func.return %y : tensor<2x2x3xf32>
}
func.func @flattening_log_softmax(%x: tensor<2x2x3xf32>) -> tensor<2x2x3xf32> {
  %y = npu.log_softmax %x {axis = 1, flattens = true} : tensor<2x2x3xf32>
  func.return %y : tensor<2x2x3xf32>
}
func.func @flattening_hardmax(%x: tensor<2x2x3xf32>) -> tensor<2x2x3xf32> {
  %y = npu.hardmax %x {axis = 1, flattens = true} : tensor<2x2x3xf32>
  func.return %y : tensor<2x2x3xf32>
}
