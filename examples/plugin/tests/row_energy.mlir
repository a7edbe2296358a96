// RUN: npu-opt %s -O1 -p example-fuse-squares --check | filecheck %s
// RUN: xdsl-opt %s -p npu-infer-shapes,npu-fold,example-fuse-squares | filecheck %s
// RUN: npu-opt %s --device example-chip | filecheck %s --check-prefix=CHIP
// RUN: npu-opt %s --precision fp16 | filecheck %s --check-prefix=HALF

// CHECK-LABEL: @inferred
// CHIP-LABEL: @inferred
func.func @inferred(%x: tensor<?x8xf16, #npu.dims<n>>) -> tensor<*xf16> {
  // CHECK-NEXT: example.row_energy %x {gain = 0.5} : tensor<?xf16, #npu.dims<n>>
  // CHIP-NEXT: %[[WIDE:.*]] = npu.cast %x
  // CHIP-NEXT: example.row_energy %[[WIDE]] {{.*}}xf32
  // CHIP-NEXT: npu.cast
  %energy = example.row_energy %x {gain = 0.5} : tensor<*xf16>
  func.return %energy : tensor<*xf16>
}

// CHECK-LABEL: @folded
func.func @folded() -> tensor<*xf32> {
  // CHECK-NEXT: npu.constant dense<[5.0, 25.0]>
  %rows = npu.constant dense<[[1.0, 2.0], [3.0, 4.0]]> : tensor<2x2xf32>
  %energy = example.row_energy %rows : tensor<*xf32>
  func.return %energy : tensor<*xf32>
}

// CHECK-LABEL: @fused
func.func @fused(%x: tensor<?x8xf32>) -> tensor<*xf32> {
  // CHECK-NEXT: example.row_energy %x
  // CHECK-NEXT: func.return
  %square = npu.mul %x, %x : tensor<*xf32>
  %last = npu.constant dense<[-1]> : tensor<1xi64>
  %sum = npu.reduce_sum %square, %last {keepdims = false} : tensor<*xf32>
  func.return %sum : tensor<*xf32>
}

// The op's range rule says that a sum of squares may overflow, so the product that reads it stays in f32.
// HALF-LABEL: @kept_wide
func.func @kept_wide(%x: tensor<4x4x8xf32>) -> tensor<4x4xf32> {
  %energy = example.row_energy %x : tensor<4x4xf32>
  // HALF: npu.mat_mul %energy, %energy : tensor<4x4xf32>
  %product = npu.mat_mul %energy, %energy : tensor<4x4xf32>
  func.return %product : tensor<4x4xf32>
}
