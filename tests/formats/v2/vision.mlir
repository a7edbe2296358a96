builtin.module {
  func.func @non_max_suppression(%0: tensor<1x6x4xf32>, %1: tensor<1x2x6xf32>, %2: tensor<1xi64>, %3: tensor<1xf32>, %4: tensor<1xf32>) -> tensor<?x3xi64> {
    %5 = npu.non_max_suppression %0, %1, %2, %3, %4 {center_point_box = true} : tensor<?x3xi64>
    func.return %5 : tensor<?x3xi64>
  }
  func.func @roi_align(%0: tensor<2x1x4x4xf32>, %1: tensor<1x4xf32>, %2: tensor<1xi64>) -> tensor<1x1x2x3xf32> {
    %3 = npu.roi_align %0, %1, %2 {spatial_scale = 0.5, coordinate_transformation_mode = "output_half_pixel", mode = "max", output_height = 2, output_width = 3, sampling_ratio = 1} : tensor<1x1x2x3xf32>
    func.return %3 : tensor<1x1x2x3xf32>
  }
  func.func @max_roi_pool(%0: tensor<1x1x4x4xf32>, %1: tensor<1x5xf32>) -> tensor<1x1x2x2xf32> {
    %2 = npu.max_roi_pool %0, %1 {spatial_scale = 0.5, pooled_shape = [2, 2]} : tensor<1x1x2x2xf32>
    func.return %2 : tensor<1x1x2x2xf32>
  }
  func.func @unique(%0: tensor<2x3xi64>) -> (tensor<2x?xi64>, tensor<?xi64>, tensor<3xi64>, tensor<?xi64>) {
    %1, %2, %3, %4 = npu.unique %0 {axis = 1, sorted = false} : tensor<2x?xi64>, tensor<?xi64>, tensor<3xi64>, tensor<?xi64>
    func.return %1, %2, %3, %4 : tensor<2x?xi64>, tensor<?xi64>, tensor<3xi64>, tensor<?xi64>
  }
  func.func @col2im(%0: tensor<1x4x6xf32>, %1: tensor<2xi64>, %2: tensor<2xi64>) -> tensor<1x?x?x?xf32> {
    %3 = npu.col2im %0, %1, %2 {dilations = [2, 1], pads = [1, 0, 0, 0], strides = [1, 2]} : tensor<1x?x?x?xf32>
    func.return %3 : tensor<1x?x?x?xf32>
  }
  func.func @max_unpool(%0: tensor<1x1x3xf32>, %1: tensor<1x1x3xi64>) -> tensor<1x1x5xf32> {
    %2 = npu.max_unpool %0, %1 {kernel_shape = [2], pads = [1, 0], strides = [2]} : tensor<1x1x5xf32>
    func.return %2 : tensor<1x1x5xf32>
  }
  func.func @deform_conv(%0: tensor<1x2x3x3xf32>, %1: tensor<2x1x2x1xf32>, %2: tensor<1x8x2x2xf32>, %3: tensor<2xf32>, %4: tensor<1x4x2x2xf32>) -> tensor<1x2x2x2xf32> {
    %5 = npu.deform_conv %0, %1, %2, %3, %4 {dilations = [2, 1], kernel_shape = [2, 1], pads = [1, 0, 0, 0], strides = [1, 2], group = 2, offset_group = 2} : tensor<1x2x2x2xf32>
    func.return %5 : tensor<1x2x2x2xf32>
  }
  func.func @det(%0: tensor<2x2x2xf32>) -> tensor<2xf32> {
    %1 = npu.det %0 : tensor<2xf32>
    func.return %1 : tensor<2xf32>
  }
  func.func @mel_weight_matrix(%0: tensor<i64>, %1: tensor<i64>, %2: tensor<i64>, %3: tensor<f32>, %4: tensor<f32>) -> tensor<?x?xf64> {
    %5 = npu.mel_weight_matrix %0, %1, %2, %3, %4 {output_datatype = 11} : tensor<?x?xf64>
    func.return %5 : tensor<?x?xf64>
  }
  func.func @multinomial(%0: tensor<1x3xf32>) -> tensor<1x2xi64> {
    %1 = npu.multinomial %0 {dtype = 7, sample_size = 2, seed = 3.0} : tensor<1x2xi64>
    func.return %1 : tensor<1x2xi64>
  }
}
