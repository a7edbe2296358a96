// RUN: NPU_ROUNDTRIP | npu-opt -p npu-infer-shapes | filecheck %s

// CHECK-LABEL: @concat(
func.func @concat(%past: tensor<?x?x8xf32, #npu.dims<b, p>>, %new: tensor<?x?x?xf32, #npu.dims<c, s, ?>>) {
  %all = npu.concat %past, %new {axis = 1} : tensor<*xf32>
  // CHECK: %all = {{.*}} : tensor<?x?x8xf32, #npu.dims<b, p + s>>
  func.return
}

// CHECK-LABEL: @gather(
func.func @gather(%table: tensor<100x8xf32>, %ids: tensor<?x?xi64, #npu.dims<b, s>>) {
  %rows = npu.gather %table, %ids : tensor<*xf32>
  // CHECK: %rows = {{.*}} : tensor<?x?x8xf32, #npu.dims<b, s>>
  %columns = npu.gather %table, %ids {axis = -1} : tensor<*xf32>
  // CHECK: %columns = {{.*}} : tensor<100x?x?xf32, #npu.dims<b, s>>
  func.return
}

// CHECK-LABEL: @tile_and_pad(
func.func @tile_and_pad(%x: tensor<?x4xf32, #npu.dims<n>>) {
  %times = npu.constant dense<[2, 3]> : tensor<2xi64>
  %tiled = npu.tile %x, %times : tensor<*xf32>
  // CHECK: %tiled = {{.*}} : tensor<?x12xf32, #npu.dims<2 * n>>
  %pads = npu.constant dense<[1, 0, 2, -1]> : tensor<4xi64>
  %padded = npu.pad %x, %pads : tensor<*xf32>
  // CHECK: %padded = {{.*}} : tensor<?x3xf32, #npu.dims<n + 3>>
  %last = npu.constant dense<[-1]> : tensor<1xi64>
  %one_axis = npu.pad %x, %times, none, %last {mode = "edge"} : tensor<*xf32>
  // CHECK: %one_axis = {{.*}} : tensor<?x9xf32, #npu.dims<n>>
  func.return
}

// CHECK-LABEL: @blocks(
func.func @blocks(%x: tensor<?x8x?x6xf32, #npu.dims<n, h>>) {
  %wide = npu.depth_to_space %x {blocksize = 2, mode = "CRD"} : tensor<*xf32>
  // CHECK: %wide = {{.*}} : tensor<?x2x?x12xf32, #npu.dims<n, 2 * h>>
  %deep = npu.space_to_depth %wide {blocksize = 2} : tensor<*xf32>
  // CHECK: %deep = {{.*}} : tensor<?x8x?x6xf32, #npu.dims<n, h>>
  func.return
}

// CHECK-LABEL: @copies(
func.func @copies(%x: tensor<?xf32, #npu.dims<n>>, %like: tensor<f16>) {
  %same = npu.identity %x : tensor<*xf32>
  // CHECK: %same = {{.*}} : tensor<?xf32, #npu.dims<n>>
  %narrow = npu.cast_like %x, %like : tensor<*xf16>
  // CHECK: %narrow = {{.*}} : tensor<?xf16, #npu.dims<n>>
  func.return
}
