// RUN: npu-opt %s --print-op-generic | npu-opt -p npu-infer-shapes | filecheck %s

// CHECK-LABEL: @matrices
func.func @matrices(
    %a: tensor<?x?x4xui8, #npu.dims<b, s>>,
    %w: tensor<4x6xi8>,
    %zero: tensor<ui8>,
    %zeros: tensor<6xi8>,
    %one: tensor<f32>,
    %each: tensor<6xf32>) {
  %sums = npu.mat_mul_integer %a, %w, none, %zeros : tensor<*xi32>
  // CHECK: %sums = npu.mat_mul_integer %a, %w, none, %zeros : tensor<?x?x6xi32, #npu.dims<b, s>>
  %y = npu.qlinear_mat_mul %a, %one, %zero, %w, %each, %zeros, %one, %zero : tensor<*xui8>
  // CHECK: %y = npu.qlinear_mat_mul %a, %one, %zero, %w, %each, %zeros, %one, %zero : tensor<?x?x6xui8, #npu.dims<b, s>>
  func.return
}

// CHECK-LABEL: @convolutions
func.func @convolutions(
    %x: tensor<?x4x?xui8, #npu.dims<b, s>>,
    %w: tensor<6x4x3xi8>,
    %zero: tensor<ui8>,
    %zeros: tensor<6xi8>,
    %one: tensor<f32>,
    %each: tensor<6xf32>,
    %bias: tensor<6xi32>) {
  %sums = npu.conv_integer %x, %w, %zero, %zeros : tensor<*xi32>
  // CHECK: %sums = npu.conv_integer %x, %w, %zero, %zeros : tensor<?x6x?xi32, #npu.dims<b, s - 2>>
  %y = npu.qlinear_conv %x, %one, %zero, %w, %each, %zeros, %one, %zero, %bias {pads = [1, 1]} : tensor<*xui8>
  // CHECK: %y = npu.qlinear_conv %x, %one, %zero, %w, %each, %zeros, %one, %zero, %bias {pads = [1, 1]} : tensor<?x6x?xui8, #npu.dims<b, s>>
  func.return
}
