// RUN: NPU_ROUNDTRIP | npu-opt -p npu-infer-shapes | filecheck %s

// CHECK-LABEL: @broadcasting(
func.func @broadcasting(%a: tensor<?xf32, #npu.dims<n>>, %b: tensor<?xf32, #npu.dims<m>>, %four: tensor<4xf32>, %column: tensor<?x1xf32, #npu.dims<k>>, %any: tensor<*xf32>) {
  // Either size may be 1, so neither is the other.
  %open = npu.add %a, %b : tensor<*xf32>
  // CHECK: %open = {{.*}} : tensor<?xf32, #npu.dims<broadcast(n, m)>>
  %fixed = npu.sub %a, %four : tensor<*xf32>
  // CHECK: %fixed = {{.*}} : tensor<4xf32>
  %outer = npu.mul %column, %a : tensor<*xf32>
  // CHECK: %outer = {{.*}} : tensor<?x?xf32, #npu.dims<k, n>>
  %unranked = npu.div %a, %any : tensor<*xf32>
  // CHECK: %unranked = {{.*}} : tensor<*xf32>
  func.return
}

// CHECK-LABEL: @arithmetic(
func.func @arithmetic(%x: tensor<?x1xf32, #npu.dims<n>>, %y: tensor<3xf32>, %i: tensor<i32>, %bound: tensor<f32>) {
  %max = npu.max %x, %y : tensor<*xf32>
  // CHECK: %max = {{.*}} : tensor<?x3xf32, #npu.dims<n>>
  %min = npu.min %x, %y : tensor<*xf32>
  // CHECK: %min = {{.*}} : tensor<?x3xf32, #npu.dims<n>>
  %sum = npu.sum %x, %y : tensor<*xf32>
  // CHECK: %sum = {{.*}} : tensor<?x3xf32, #npu.dims<n>>
  %mean = npu.mean %x, %y : tensor<*xf32>
  // CHECK: %mean = {{.*}} : tensor<?x3xf32, #npu.dims<n>>
  %mod = npu.mod %x, %y {fmod = 1} : tensor<*xf32>
  // CHECK: %mod = {{.*}} : tensor<?x3xf32, #npu.dims<n>>
  %pow = npu.pow %x, %i : tensor<*xf32>
  // CHECK: %pow = {{.*}} : tensor<?x1xf32, #npu.dims<n>>
  %clip = npu.clip %x, none, %bound : tensor<*xf32>
  // CHECK: %clip = {{.*}} : tensor<?x1xf32, #npu.dims<n>>
  %neg = npu.neg %x : tensor<*xf32>
  // CHECK: %neg = {{.*}} : tensor<?x1xf32, #npu.dims<n>>
  %abs = npu.abs %x : tensor<*xf32>
  // CHECK: %abs = {{.*}} : tensor<?x1xf32, #npu.dims<n>>
  %sign = npu.sign %x : tensor<*xf32>
  // CHECK: %sign = {{.*}} : tensor<?x1xf32, #npu.dims<n>>
  %floor = npu.floor %x : tensor<*xf32>
  // CHECK: %floor = {{.*}} : tensor<?x1xf32, #npu.dims<n>>
  %ceil = npu.ceil %x : tensor<*xf32>
  // CHECK: %ceil = {{.*}} : tensor<?x1xf32, #npu.dims<n>>
  %round = npu.round %x : tensor<*xf32>
  // CHECK: %round = {{.*}} : tensor<?x1xf32, #npu.dims<n>>
  func.return
}

// CHECK-LABEL: @logic(
func.func @logic(%x: tensor<?x1xf32, #npu.dims<n>>, %y: tensor<3xf32>, %p: tensor<?x1xi1, #npu.dims<n>>, %q: tensor<3xi1>) {
  %equal = npu.equal %x, %y : tensor<*xi1>
  // CHECK: %equal = {{.*}} : tensor<?x3xi1, #npu.dims<n>>
  %greater = npu.greater %x, %y : tensor<*xi1>
  // CHECK: %greater = {{.*}} : tensor<?x3xi1, #npu.dims<n>>
  %greater_or_equal = npu.greater_or_equal %x, %y : tensor<*xi1>
  // CHECK: %greater_or_equal = {{.*}} : tensor<?x3xi1, #npu.dims<n>>
  %less = npu.less %x, %y : tensor<*xi1>
  // CHECK: %less = {{.*}} : tensor<?x3xi1, #npu.dims<n>>
  %less_or_equal = npu.less_or_equal %x, %y : tensor<*xi1>
  // CHECK: %less_or_equal = {{.*}} : tensor<?x3xi1, #npu.dims<n>>
  %and = npu.and %p, %q : tensor<*xi1>
  // CHECK: %and = {{.*}} : tensor<?x3xi1, #npu.dims<n>>
  %or = npu.or %p, %q : tensor<*xi1>
  // CHECK: %or = {{.*}} : tensor<?x3xi1, #npu.dims<n>>
  %xor = npu.xor %p, %q : tensor<*xi1>
  // CHECK: %xor = {{.*}} : tensor<?x3xi1, #npu.dims<n>>
  %not = npu.not %p : tensor<*xi1>
  // CHECK: %not = {{.*}} : tensor<?x1xi1, #npu.dims<n>>
  %nan = npu.is_nan %x : tensor<*xi1>
  // CHECK: %nan = {{.*}} : tensor<?x1xi1, #npu.dims<n>>
  %inf = npu.is_inf %x {detect_negative = 0} : tensor<*xi1>
  // CHECK: %inf = {{.*}} : tensor<?x1xi1, #npu.dims<n>>
  %where = npu.where %q, %x, %x : tensor<*xf32>
  // CHECK: %where = {{.*}} : tensor<?x3xf32, #npu.dims<n>>
  func.return
}

// CHECK-LABEL: @sizes_as_elements(
func.func @sizes_as_elements(%x: tensor<?x?xf32, #npu.dims<n, m>>) {
  %shape = npu.shape %x : tensor<2xi64>
  %two = npu.constant dense<2> : tensor<i64>
  %minus_one = npu.constant dense<-1> : tensor<i64>
  %half = npu.div %shape, %two : tensor<2xi64>
  %more = npu.add %half, %shape : tensor<2xi64>
  %is_free = npu.equal %more, %minus_one : tensor<2xi1>
  %chosen = npu.where %is_free, %two, %more : tensor<2xi64>
  %r = npu.constant_of_shape %chosen : tensor<*xf32>
  // CHECK: %r = {{.*}} : tensor<?x?xf32, #npu.dims<n + n floordiv 2, m + m floordiv 2>>
  func.return
}
