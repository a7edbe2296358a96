// RUN: npu-opt %s --print-op-generic | npu-opt -p npu-infer-shapes | filecheck %s

// CHECK-LABEL: @conv
func.func @conv(
    %x: tensor<?x4x?x?xf32, #npu.dims<b, h, w>>,
    %w: tensor<8x4x3x3xf32>,
    %halves: tensor<8x2x3x3xf32>,
    %bias: tensor<8xf32>,
    %any: tensor<*xf32>) {
  %plain = npu.conv %x, %w, %bias : tensor<*xf32>
  // CHECK: %plain = npu.conv %x, %w, %bias : tensor<?x8x?x?xf32, #npu.dims<b, h - 2, w - 2>>
  %padded = npu.conv %x, %halves {pads = [1, 1, 1, 1], group = 2} : tensor<*xf32>
  // CHECK: %padded = npu.conv %x, %halves {pads = [1, 1, 1, 1], group = 2} : tensor<?x8x?x?xf32, #npu.dims<b, h, w>>
  %dilated = npu.conv %x, %w {dilations = [2, 3]} : tensor<*xf32>
  // CHECK: %dilated = npu.conv %x, %w {dilations = [2, 3]} : tensor<?x8x?x?xf32, #npu.dims<b, h - 4, w - 6>>
  %same = npu.conv %x, %w {auto_pad = "SAME_UPPER", strides = [2, 1]} : tensor<*xf32>
  // CHECK: %same = npu.conv %x, %w {auto_pad = "SAME_UPPER", strides = [2, 1]} : tensor<?x8x?x?xf32, #npu.dims<b, (h + 1) floordiv 2, w>>
  %ranked = npu.conv %any, %w : tensor<*xf32>
  // CHECK: %ranked = npu.conv %any, %w : tensor<?x8x?x?xf32>
  %unranked = npu.conv %any, %any : tensor<*xf32>
  // CHECK: %unranked = npu.conv %any, %any : tensor<*xf32>
  func.return
}

// CHECK-LABEL: @conv_transpose
func.func @conv_transpose(%x: tensor<?x4x?xf32, #npu.dims<b, s>>, %w: tensor<4x3x4xf32>) {
  %plain = npu.conv_transpose %x, %w : tensor<*xf32>
  // CHECK: %plain = npu.conv_transpose %x, %w : tensor<?x3x?xf32, #npu.dims<b, s + 3>>
  %doubled = npu.conv_transpose %x, %w {pads = [1, 1], strides = [2], group = 2} : tensor<*xf32>
  // CHECK: %doubled = npu.conv_transpose %x, %w {pads = [1, 1], strides = [2], group = 2} : tensor<?x6x?xf32, #npu.dims<b, 2 * s>>
  %longer = npu.conv_transpose %x, %w {strides = [2], output_padding = [1]} : tensor<*xf32>
  // CHECK: %longer = npu.conv_transpose %x, %w {strides = [2], output_padding = [1]} : tensor<?x3x?xf32, #npu.dims<b, 2 * s + 3>>
  %same = npu.conv_transpose %x, %w {auto_pad = "SAME_LOWER", strides = [3]} : tensor<*xf32>
  // CHECK: %same = npu.conv_transpose %x, %w {auto_pad = "SAME_LOWER", strides = [3]} : tensor<?x3x?xf32, #npu.dims<b, 3 * s>>
  %skipping = npu.conv_transpose %x, %w {auto_pad = "SAME_LOWER", strides = [5]} : tensor<*xf32>
  // CHECK: %skipping = npu.conv_transpose %x, %w {auto_pad = "SAME_LOWER", strides = [5]} : tensor<?x3x?xf32, #npu.dims<b, ?>>
  %asked = npu.conv_transpose %x, %w {output_shape = [10]} : tensor<*xf32>
  // CHECK: %asked = npu.conv_transpose %x, %w {output_shape = [10]} : tensor<?x3x10xf32, #npu.dims<b>>
  func.return
}
