// RUN: NPU_ROUNDTRIP | filecheck %s --check-prefix=TEXT
// RUN: npu-opt %s -p npu-infer-shapes | filecheck %s

// CHECK-LABEL: @known_axes
func.func @known_axes(%x: tensor<?x?x8xf32, #npu.dims<b, s>>, %flags: tensor<?x0xi1, #npu.dims<b>>) {
  %last = npu.constant dense<[-1]> : tensor<1xi64>
  %twice = npu.constant dense<[1, -2]> : tensor<2xi64>
  %sum = npu.reduce_sum %x, %last : tensor<*xf32>
  // CHECK: %sum = {{.*}} : tensor<?x?x1xf32, #npu.dims<b, s>>
  %mean = npu.reduce_mean %x, %last {keepdims = false} : tensor<*xf32>
  // TEXT: %mean = npu.reduce_mean %x, %last {keepdims = false} :
  // CHECK: %mean = {{.*}} : tensor<?x?xf32, #npu.dims<b, s>>
  %max = npu.reduce_max %x : tensor<*xf32>
  // CHECK: %max = {{.*}} : tensor<1x1x1xf32>
  %min = npu.reduce_min %flags, %last : tensor<*xi1>
  // CHECK: %min = {{.*}} : tensor<?x1xi1, #npu.dims<b>>
  %prod = npu.reduce_prod %x {keepdims = false} : tensor<*xf32>
  // TEXT: %prod = npu.reduce_prod %x {keepdims = false} :
  // CHECK: %prod = {{.*}} : tensor<f32>
  %l1 = npu.reduce_l1 %x {noop_with_empty_axes = true} : tensor<*xf32>
  // TEXT: %l1 = npu.reduce_l1 %x {noop_with_empty_axes = true} :
  // CHECK: %l1 = {{.*}} : tensor<?x?x8xf32, #npu.dims<b, s>>
  %l2 = npu.reduce_l2 %x, %twice {keepdims = false} : tensor<*xf32>
  // TEXT: %l2 = npu.reduce_l2 %x, %twice {keepdims = false} :
  // CHECK: %l2 = {{.*}} : tensor<?x8xf32, #npu.dims<b>>
  %log = npu.reduce_log_sum %x, %last : tensor<*xf32>
  // CHECK: %log = {{.*}} : tensor<?x?x1xf32, #npu.dims<b, s>>
  %soft = npu.reduce_log_sum_exp %x, %twice : tensor<*xf32>
  // CHECK: %soft = {{.*}} : tensor<?x1x8xf32, #npu.dims<b>>
  %squares = npu.reduce_sum_square %x, %last : tensor<*xf32>
  // CHECK: %squares = {{.*}} : tensor<?x?x1xf32, #npu.dims<b, s>>
  %largest = npu.arg_max %x : tensor<*xi64>
  // CHECK: %largest = {{.*}} : tensor<1x?x8xi64, #npu.dims<s>>
  %smallest = npu.arg_min %x {axis = -1, keepdims = false, select_last_index = true} : tensor<*xi64>
  // TEXT: %smallest = npu.arg_min %x {axis = -1, keepdims = false, select_last_index = true} :
  // CHECK: %smallest = {{.*}} : tensor<?x?xi64, #npu.dims<b, s>>
  func.return
}

// CHECK-LABEL: @unknown_axes
func.func @unknown_axes(%x: tensor<4x4x1xf32>, %any: tensor<*xf32>, %one: tensor<1xi64>, %two: tensor<2xi64>) {
  %kept = npu.reduce_sum %x, %two : tensor<*xf32>
  // CHECK: %kept = {{.*}} : tensor<?x?x1xf32, #npu.dims<n0, n1>>
  %dropped = npu.reduce_sum %x, %one {keepdims = false} : tensor<*xf32>
  // TEXT: %dropped = npu.reduce_sum %x, %one {keepdims = false} :
  // CHECK: %dropped = {{.*}} : tensor<4x?xf32, #npu.dims<n2>>
  // The two axes may be one and the same.
  %unsure = npu.reduce_sum %x, %two {keepdims = false} : tensor<*xf32>
  // TEXT: %unsure = npu.reduce_sum %x, %two {keepdims = false} :
  // CHECK: %unsure = {{.*}} : tensor<*xf32>
  %unranked = npu.reduce_sum %any : tensor<*xf32>
  // CHECK: %unranked = {{.*}} : tensor<*xf32>
  %total = npu.reduce_sum %any {keepdims = false} : tensor<*xf32>
  // TEXT: %total = npu.reduce_sum %any {keepdims = false} :
  // CHECK: %total = {{.*}} : tensor<f32>
  %position = npu.arg_max %any : tensor<*xi64>
  // CHECK: %position = {{.*}} : tensor<*xi64>
  func.return
}

// CHECK-LABEL: @sizes
func.func @sizes(%x: tensor<?x?xf32, #npu.dims<b, s>>) {
  %shape = npu.shape %x : tensor<2xi64>
  %prod = npu.reduce_prod %shape : tensor<1xi64>
  %sum = npu.reduce_sum %shape : tensor<1xi64>
  %max = npu.reduce_max %shape : tensor<1xi64>
  %min = npu.reduce_min %shape : tensor<1xi64>
  %of_prod = npu.constant_of_shape %prod : tensor<*xf32>
  // CHECK: %of_prod = {{.*}} : tensor<?xf32, #npu.dims<b * s>>
  %of_sum = npu.constant_of_shape %sum : tensor<*xf32>
  // CHECK: %of_sum = {{.*}} : tensor<?xf32, #npu.dims<b + s>>
  %of_max = npu.constant_of_shape %max : tensor<*xf32>
  // CHECK: %of_max = {{.*}} : tensor<?xf32, #npu.dims<max(b, s)>>
  %of_min = npu.constant_of_shape %min : tensor<*xf32>
  // CHECK: %of_min = {{.*}} : tensor<?xf32, #npu.dims<min(b, s)>>
  func.return
}
