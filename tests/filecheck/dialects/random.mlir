// RUN: npu-opt %s --print-op-generic | npu-opt -p npu-infer-shapes | filecheck %s

// CHECK-LABEL: @random
func.func @random(
    %x: tensor<?x?xf16, #npu.dims<b, s>>,
    %ids: tensor<?xi64, #npu.dims<b>>,
    %ratio: tensor<f32>,
    %training: tensor<i1>) {
  %normal = npu.random_normal {shape = [2, 3], scale = 2.0} : tensor<*xf32>
  // CHECK: %normal = npu.random_normal {shape = [2, 3], scale = 2.0} : tensor<2x3xf32>
  %uniform = npu.random_uniform {dtype = 11, shape = [], high = 4.0} : tensor<*xf64>
  // CHECK: %uniform = npu.random_uniform {dtype = 11, shape = [], high = 4.0} : tensor<f64>
  %noise = npu.random_normal_like %x {seed = 1.0} : tensor<*xf16>
  // CHECK: %noise = npu.random_normal_like %x {seed = 1.0} : tensor<?x?xf16, #npu.dims<b, s>>
  %shares = npu.random_uniform_like %ids {dtype = 1} : tensor<*xf32>
  // CHECK: %shares = npu.random_uniform_like %ids {dtype = 1} : tensor<?xf32, #npu.dims<b>>
  %kept, %mask = npu.dropout %x, %ratio, %training : tensor<*xf16>, tensor<*xi1>
  // CHECK: %kept, %mask = npu.dropout %x, %ratio, %training : tensor<?x?xf16, #npu.dims<b, s>>, tensor<?x?xi1, #npu.dims<b, s>>
  func.return
}
