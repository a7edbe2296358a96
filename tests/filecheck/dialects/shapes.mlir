// RUN: NPU_ROUNDTRIP | npu-opt -p npu-infer-shapes | filecheck %s

// CHECK-LABEL: @readers(
func.func @readers(%x: tensor<?x3x?xf32, #npu.dims<n, m>>, %any: tensor<*xf32>) {
  %rank = npu.rank %any : tensor<*xi32>
  // CHECK: %rank = {{.*}} : tensor<i32>
  %size = npu.size %x : tensor<*xi64>
  // CHECK: %size = {{.*}} : tensor<i64>
  %shape = npu.shape %x : tensor<*xi64>
  // CHECK: %shape = {{.*}} : tensor<3xi64>
  %tail = npu.shape %x {start = -2} : tensor<*xi64>
  // CHECK: %tail = {{.*}} : tensor<2xi64>
  %unknown = npu.shape %any : tensor<*xi64>
  // CHECK: %unknown = {{.*}} : tensor<?xi64>
  %zeros = npu.constant_of_shape %tail : tensor<*xf32>
  // CHECK: %zeros = {{.*}} : tensor<3x?xf32, #npu.dims<m>>
  %ones = npu.constant_of_shape %shape {value = #npu.dense<1 : tensor<1xi8>>} : tensor<*xi8>
  // CHECK: %ones = {{.*}} : tensor<?x3x?xi8, #npu.dims<n, m>>
  %one = npu.constant dense<1> : tensor<i64>
  %two = npu.constant dense<2> : tensor<i64>
  %odd = npu.range %one, %size, %two : tensor<*xi64>
  // CHECK: %odd = {{.*}} : tensor<?xi64, #npu.dims<m * n + (m * n) floordiv 2>>
  func.return
}

// CHECK-LABEL: @read_from_data(
func.func @read_from_data(%sizes: tensor<2xi64>, %limit: tensor<f32>) {
  %filled = npu.constant_of_shape %sizes : tensor<*xf32>
  // CHECK: %filled = {{.*}} : tensor<?x?xf32, #npu.dims<n0, n1>>
  %one = npu.constant dense<1.0> : tensor<f32>
  %steps = npu.range %one, %limit, %one : tensor<*xf32>
  // CHECK: %steps = {{.*}} : tensor<?xf32, #npu.dims<n2>>
  func.return
}
