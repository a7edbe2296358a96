// RUN: npu-opt %s -p 'npu-analyze-loads{device=ascend910b}' | npu-opt | filecheck %s
// RUN: npu-opt %s -p 'npu-analyze-loads{device=ascend950}' | filecheck %s --check-prefix NDDMA
// RUN: npu-opt %s --dim m=10 --dim n=20 -p 'npu-analyze-loads{device=ascend910b}' | filecheck %s --check-prefix FIXED

// CHECK-LABEL: @heads
// CHECK: plan = #npu.plan<device = "ascend910b", copy = aligned, vectorized = [0, 1, 2], broadcast = [], sizes = [3, 50, 10], tile = [3, 50, 10], source_strides = [40, 120, 4], buffer_strides = [3200, 64, 4], loops = [3, 1, 1], source_offset = 0, dimensions = [1], block_count = 50, block_bytes = 40, element_bytes = 4, transfers = 3, padding_bytes = 3600, depends_on = []>
// NDDMA-LABEL: @heads
// NDDMA: copy = aligned, {{.*}} dimensions = [0, 1], {{.*}} transfers = 1, padding_bytes = 3600,
func.func @heads(%x: tensor<50x30xf32>) {
  %0 = npu.load %x {layout = #npu.layout<axes = [0, 1, 2], repeats = [3, 50, 10], strides = [10, 30, 1], vectorized = [0, 1, 2]>} : tensor<3x50x10xf32>
  func.return
}

// CHECK-LABEL: @transpose
// CHECK: copy = nddma>, plan = #npu.plan<device = "ascend910b", copy = transposed, {{.*}} loops = [1, 1], {{.*}} block_count = 64, block_bytes = 64, element_bytes = 2, transfers = 1,
// NDDMA-LABEL: @transpose
// NDDMA: plan = #npu.plan<device = "ascend950", copy = nddma, {{.*}} transfers = 1,
func.func @transpose(%x: tensor<64x32xf16>) {
  %0 = npu.load %x {layout = #npu.layout<axes = [0, 1], repeats = [32, 64], strides = [1, 32], vectorized = [0, 1]>} : tensor<32x64xf16>
  func.return
}

// CHECK-LABEL: @symbolic
// CHECK: sizes = [m, n], tile = [768, 128], {{.*}} depends_on = [m, n]>
// FIXED-LABEL: @symbolic
// FIXED: sizes = [10, 20], tile = [10, 20], {{.*}} transfers = 1, padding_bytes = 0, depends_on = []>
func.func @symbolic(%x: tensor<?x2x?xf16, #npu.dims<m, n>>) -> tensor<?x?xf16, #npu.dims<m, n>> {
  %0 = npu.load %x {layout = #npu.layout<axes = [0, 1], repeats = [m, n], strides = [2 * n, 1], vectorized = [0, 1]>} : tensor<?x?xf16, #npu.dims<m, n>>
  func.return %0 : tensor<?x?xf16, #npu.dims<m, n>>
}
