// RUN: NPU_ROUNDTRIP | filecheck %s --check-prefix=TEXT
// RUN: npu-opt %s -p npu-infer-shapes | filecheck %s

// CHECK-LABEL: @ranking
func.func @ranking(%x: tensor<?x?xf32, #npu.dims<b, s>>, %k: tensor<1xi64>, %any: tensor<*xf32>) {
  %three = npu.constant dense<3> : tensor<1xi64>
  %zero = npu.constant dense<0> : tensor<i32>
  %best, %where = npu.top_k %x, %three : tensor<*xf32>, tensor<*xi64>
  // CHECK: %best, %where = {{.*}} : tensor<?x3xf32, #npu.dims<b>>, tensor<?x3xi64, #npu.dims<b>>
  %worst, %rows = npu.top_k %x, %k {axis = 0, largest = false, sorted = false} : tensor<*xf32>, tensor<*xi64>
  // TEXT: %worst, %rows = npu.top_k %x, %k {axis = 0, largest = false, sorted = false} :
  // CHECK: %worst, %rows = {{.*}} : tensor<?x?xf32, #npu.dims<n0, s>>, tensor<?x?xi64, #npu.dims<n0, s>>
  %unranked, %places = npu.top_k %any, %three : tensor<*xf32>, tensor<*xi64>
  // CHECK: %unranked, %places = {{.*}} : tensor<*xf32>, tensor<*xi64>
  %sums = npu.cum_sum %x, %zero {exclusive = true, reverse = true} : tensor<*xf32>
  // TEXT: %sums = npu.cum_sum %x, %zero {exclusive = true, reverse = true} :
  // CHECK: %sums = {{.*}} : tensor<?x?xf32, #npu.dims<b, s>>
  %products = npu.cum_prod %x, %zero : tensor<*xf32>
  // CHECK: %products = {{.*}} : tensor<?x?xf32, #npu.dims<b, s>>
  func.return
}
