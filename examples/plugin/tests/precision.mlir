// RUN: npu-opt %s --precision fp16 | filecheck %s

// The op's range rule says that a sum of squares may overflow, so the product that reads it stays in f32.
func.func @main(%x: tensor<4x4x8xf32>) -> tensor<4x4xf32> {
  %energy = example.row_energy %x : tensor<4x4xf32>
  // CHECK: npu.mat_mul %energy, %energy : tensor<4x4xf32>
  %product = npu.mat_mul %energy, %energy : tensor<4x4xf32>
  func.return %product : tensor<4x4xf32>
}
