// RUN: NPU_ROUNDTRIP | filecheck %s --check-prefix=TEXT
// RUN: npu-opt %s -p npu-infer-shapes | filecheck %s

// CHECK-LABEL: @gather_and_scatter
func.func @gather_and_scatter(%x: tensor<?x?x8xf32, #npu.dims<b, s>>, %at: tensor<?x?x2xi64, #npu.dims<b, t>>, %new: tensor<?x?x2xf32, #npu.dims<b, u>>, %rows: tensor<?x?x8xf32, #npu.dims<b, t>>, %loose: tensor<?x?xi32, #npu.dims<b, ?>>, %any: tensor<*xf32>) {
  %elements = npu.gather_elements %x, %at {axis = 1} : tensor<*xf32>
  // TEXT: %elements = npu.gather_elements %x, %at {axis = 1} :
  // CHECK: %elements = {{.*}} : tensor<?x?x2xf32, #npu.dims<b, t>>
  %slices = npu.gather_nd %x, %at : tensor<*xf32>
  // CHECK: %slices = {{.*}} : tensor<?x?x8xf32, #npu.dims<b, t>>
  %batched = npu.gather_nd %x, %at {batch_dims = 1} : tensor<*xf32>
  // TEXT: %batched = npu.gather_nd %x, %at {batch_dims = 1} :
  // CHECK: %batched = {{.*}} : tensor<?x?xf32, #npu.dims<b, t>>
  %unsure = npu.gather_nd %x, %loose : tensor<*xf32>
  // CHECK: %unsure = {{.*}} : tensor<*xf32>
  %written = npu.scatter_elements %x, %at, %new {reduction = "add", axis = -2} : tensor<*xf32>
  // TEXT: %written = npu.scatter_elements %x, %at, %new {reduction = "add", axis = -2} :
  // CHECK: %written = {{.*}} : tensor<?x?x8xf32, #npu.dims<b, s>>
  %ranked = npu.scatter_elements %any, %at, %new : tensor<*xf32>
  // CHECK: %ranked = {{.*}} : tensor<?x?x?xf32>
  %replaced = npu.scatter_nd %x, %at, %rows {reduction = "mean"} : tensor<*xf32>
  // TEXT: %replaced = npu.scatter_nd %x, %at, %rows {reduction = "mean"} :
  // CHECK: %replaced = {{.*}} : tensor<?x?x8xf32, #npu.dims<b, s>>
  // There are as many updates as indices.
  %learned = npu.neg %new : tensor<*xf32>
  // CHECK: %learned = {{.*}} : tensor<?x?x2xf32, #npu.dims<b, t>>
  func.return
}

// CHECK-LABEL: @masks
func.func @masks(%x: tensor<?x?xf32, #npu.dims<b, s>>, %ids: tensor<?xi64, #npu.dims<b>>, %values: tensor<2xf16>, %k: tensor<i64>, %scalar: tensor<i1>) {
  %ten = npu.constant dense<10.5> : tensor<f32>
  %size = npu.shape %x {start = 1} : tensor<1xi64>
  %fixed = npu.one_hot %ids, %ten, %values : tensor<*xf16>
  // CHECK: %fixed = {{.*}} : tensor<?x10xf16, #npu.dims<b>>
  %symbolic = npu.one_hot %ids, %size, %values {axis = 0} : tensor<*xf16>
  // TEXT: %symbolic = npu.one_hot %ids, %size, %values {axis = 0} :
  // CHECK: %symbolic = {{.*}} : tensor<?x?xf16, #npu.dims<s, b>>
  %read = npu.one_hot %ids, %k, %values : tensor<*xf16>
  // CHECK: %read = {{.*}} : tensor<?x?xf16, #npu.dims<b, n0>>
  %upper = npu.trilu %x : tensor<*xf32>
  // CHECK: %upper = {{.*}} : tensor<?x?xf32, #npu.dims<b, s>>
  %lower = npu.trilu %x, %k {upper = false} : tensor<*xf32>
  // TEXT: %lower = npu.trilu %x, %k {upper = false} :
  // CHECK: %lower = {{.*}} : tensor<?x?xf32, #npu.dims<b, s>>
  %found = npu.non_zero %x : tensor<*xi64>
  // CHECK: %found = {{.*}} : tensor<2x?xi64, #npu.dims<n1>>
  %disputed = npu.non_zero %scalar : tensor<*xi64>
  // CHECK: %disputed = {{.*}} : tensor<?x?xi64, #npu.dims<?, n2>>
  func.return
}
