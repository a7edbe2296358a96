// RUN: NPU_ROUNDTRIP
// RUN: npu-opt %s -p npu-infer-shapes | filecheck %s

// CHECK-LABEL: @detection
func.func @detection(%boxes: tensor<1x?x4xf32, #npu.dims<n>>, %scores: tensor<1x80x?xf32>, %most: tensor<i64>, %x: tensor<?x8x?x?xf16>, %rois: tensor<?x4xf16, #npu.dims<r>>, %samples: tensor<?xi64>, %five: tensor<3x5xf16>) {
  %kept = npu.non_max_suppression %boxes, %scores, %most : tensor<*xi64>
  // CHECK: %kept = {{.*}} : tensor<?x3xi64, #npu.dims<n0>>
  %aligned = npu.roi_align %x, %rois, %samples {output_height = 7, output_width = 5} : tensor<*xf16>
  // CHECK: %aligned = {{.*}} : tensor<?x8x7x5xf16, #npu.dims<r>>
  %pooled = npu.max_roi_pool %x, %five {pooled_shape = [2, 4]} : tensor<*xf16>
  // CHECK: %pooled = {{.*}} : tensor<3x8x2x4xf16>
  func.return
}

// CHECK-LABEL: @windows
func.func @windows(%x: tensor<1x4x?x?xf32, #npu.dims<h, w>>, %indices: tensor<*xi64>, %columns: tensor<1x12x?xf32>, %w: tensor<6x4x3x3xf32>, %offset: tensor<*xf32>) {
  %unpooled = npu.max_unpool %x, %indices {kernel_shape = [2, 3], strides = [2, 2]} : tensor<*xf32>
  // CHECK: %unpooled = {{.*}} : tensor<1x4x?x?xf32, #npu.dims<2 * h, 2 * w + 1>>
  %image = npu.shape %x {start = 2} : tensor<2xi64>
  %block = npu.constant dense<2> : tensor<2xi64>
  %folded = npu.col2im %columns, %image, %block : tensor<*xf32>
  // CHECK: %folded = {{.*}} : tensor<1x3x?x?xf32, #npu.dims<h, w>>
  %deformed = npu.deform_conv %x, %w, %offset : tensor<*xf32>
  // CHECK: %deformed = {{.*}} : tensor<1x6x?x?xf32, #npu.dims<h - 2, w - 2>>
  func.return
}

// CHECK-LABEL: @others
func.func @others(%x: tensor<?x3xf32, #npu.dims<n>>, %square: tensor<?x3x?xf64, #npu.dims<n, m>>, %edge: tensor<f32>) {
  %rows, %first, %inverse = npu.unique %x {axis = 0} : tensor<*xf32>, tensor<*xi64>, tensor<*xi64>
  // CHECK: npu.unique {{.*}} : tensor<?x3xf32, #npu.dims<n0>>, tensor<?xi64, #npu.dims<n0>>, tensor<?xi64, #npu.dims<n>>
  %det = npu.det %square : tensor<*xf64>
  // CHECK: %det = {{.*}} : tensor<?xf64, #npu.dims<n>>
  %drawn = npu.multinomial %x {sample_size = 5} : tensor<*xi32>
  // CHECK: %drawn = {{.*}} : tensor<?x5xi32, #npu.dims<n>>
  %eight = npu.constant dense<8> : tensor<i64>
  %mel = npu.mel_weight_matrix %eight, %eight, %eight, %edge, %edge : tensor<*xf32>
  // CHECK: %mel = {{.*}} : tensor<5x8xf32>
  func.return
}
