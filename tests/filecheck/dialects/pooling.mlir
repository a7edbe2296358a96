// RUN: npu-opt %s --print-op-generic | npu-opt -p npu-infer-shapes | filecheck %s

// CHECK-LABEL: @pooling
func.func @pooling(
    %x: tensor<?x?x?xf32, #npu.dims<b, c, s>>,
    %image: tensor<1x3x7x8xf32>,
    %any: tensor<*xf32>) {
  %peaks, %places = npu.max_pool %x {kernel_shape = [3], pads = [1, 1], strides = [2]} : tensor<*xf32>, tensor<*xi64>
  // CHECK: %peaks, %places = npu.max_pool %x {kernel_shape = [3], pads = [1, 1], strides = [2]} : tensor<?x?x?xf32, #npu.dims<b, c, max((s + 1) floordiv 2, 1)>>, tensor<?x?x?xi64, #npu.dims<b, c, max((s + 1) floordiv 2, 1)>>
  %down = npu.max_pool %image {kernel_shape = [2, 3], strides = [2, 2]} : tensor<*xf32>
  // CHECK: %down = npu.max_pool %image {kernel_shape = [2, 3], strides = [2, 2]} : tensor<1x3x3x3xf32>
  %up = npu.max_pool %image {kernel_shape = [2, 3], strides = [2, 2], ceil_mode = true} : tensor<*xf32>
  // CHECK: %up = npu.max_pool %image {kernel_shape = [2, 3], strides = [2, 2], ceil_mode = true} : tensor<1x3x4x4xf32>
  %mean = npu.average_pool %x {kernel_shape = [3], count_include_pad = true} : tensor<*xf32>
  // CHECK: %mean = npu.average_pool %x {kernel_shape = [3], count_include_pad = true} : tensor<?x?x?xf32, #npu.dims<b, c, s - 2>>
  %same = npu.average_pool %x {auto_pad = "SAME_UPPER", kernel_shape = [4]} : tensor<*xf32>
  // CHECK: %same = npu.average_pool %x {auto_pad = "SAME_UPPER", kernel_shape = [4]} : tensor<?x?x?xf32, #npu.dims<b, c, s>>
  %disputed = npu.max_pool %x {auto_pad = "SAME_UPPER", dilations = [2], kernel_shape = [2]} : tensor<*xf32>
  // CHECK: %disputed = npu.max_pool %x {auto_pad = "SAME_UPPER", dilations = [2], kernel_shape = [2]} : tensor<?x?x?xf32, #npu.dims<b, c, ?>>
  %norm = npu.lp_pool %x {dilations = [2], kernel_shape = [3], p = 1} : tensor<*xf32>
  // CHECK: %norm = npu.lp_pool %x {dilations = [2], kernel_shape = [3], p = 1} : tensor<?x?x?xf32, #npu.dims<b, c, s - 4>>
  %ranked = npu.max_pool %any {kernel_shape = [2]} : tensor<*xf32>
  // CHECK: %ranked = npu.max_pool %any {kernel_shape = [2]} : tensor<?x?x?xf32>
  %average = npu.global_average_pool %x : tensor<*xf32>
  // CHECK: %average = npu.global_average_pool %x : tensor<?x?x1xf32, #npu.dims<b, c>>
  %largest = npu.global_max_pool %image : tensor<*xf32>
  // CHECK: %largest = npu.global_max_pool %image : tensor<1x3x1x1xf32>
  %length = npu.global_lp_pool %x {p = 3} : tensor<*xf32>
  // CHECK: %length = npu.global_lp_pool %x {p = 3} : tensor<?x?x1xf32, #npu.dims<b, c>>
  func.return
}
