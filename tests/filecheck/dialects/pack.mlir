// RUN: NPU_ROUNDTRIP | npu-opt -p npu-infer-shapes | filecheck %s

// CHECK-LABEL: @dynamic(
func.func @dynamic(%a: tensor<?x?xf32>, %b: tensor<?x?xf32>) {
  %first = npu.pack %a, %b : tensor<*xf32>
  // CHECK: %first = {{.*}} : tensor<2x?x?xf32>
  %second = npu.pack %a, %b {axis = 1} : tensor<*xf32>
  // CHECK: %second = {{.*}} : tensor<?x2x?xf32>
  func.return
}

// CHECK-LABEL: @partly_known(
func.func @partly_known(%a: tensor<3x?x?x5xf32>, %b: tensor<3x?x?x5xf32>, %c: tensor<3x?x?x5xf32>) {
  %r = npu.pack %a, %b, %c {axis = 0} : tensor<*xf32>
  // CHECK: %r = {{.*}} : tensor<3x3x?x?x5xf32>
  func.return
}

// CHECK-LABEL: @symbolic(
func.func @symbolic(%x: tensor<?x?x?xf32, #npu.dims<a, c, b>>) {
  %inner = npu.pack %x, %x, %x {axis = 1} : tensor<*xf32>
  // CHECK: %inner = {{.*}} : tensor<?x3x?x?xf32, #npu.dims<a, c, b>>
  %last = npu.pack %x, %x, %x {axis = -1} : tensor<*xf32>
  // CHECK: %last = {{.*}} : tensor<?x?x?x3xf32, #npu.dims<a, c, b>>
  func.return
}

// CHECK-LABEL: @one_operand(
func.func @one_operand(%x: tensor<2x3xf32>) {
  %r = npu.pack %x {axis = -3} : tensor<*xf32>
  // CHECK: %r = {{.*}} : tensor<1x2x3xf32>
  func.return
}

// CHECK-LABEL: @scalars(
func.func @scalars(%x: tensor<i32>) {
  %front = npu.pack %x, %x, %x {axis = 0} : tensor<*xi32>
  // CHECK: %front = {{.*}} : tensor<3xi32>
  %anywhere = npu.pack %x, %x, %x {axis = 2} : tensor<*xi32>
  // CHECK: %anywhere = {{.*}} : tensor<3xi32>
  func.return
}

// CHECK-LABEL: @empty(
func.func @empty(%x: tensor<0xf32>) {
  %r = npu.pack %x, %x : tensor<*xf32>
  // CHECK: %r = {{.*}} : tensor<2x0xf32>
  func.return
}

// CHECK-LABEL: @count(
func.func @count(%x: tensor<4xf32>) {
  %one = npu.pack %x, %x, %x {N = 1} : tensor<*xf32>
  // CHECK: %one = {{.*}} : tensor<3x4xf32>
  %three = npu.pack %x, %x, %x {N = 3} : tensor<*xf32>
  // CHECK: %three = {{.*}} : tensor<3x4xf32>
  func.return
}

// CHECK-LABEL: @merged(
func.func @merged(%a: tensor<?x3xf32>, %b: tensor<2x?xf32>) {
  %r = npu.pack %a, %b : tensor<*xf32>
  // CHECK: %r = {{.*}} : tensor<2x2x3xf32>
  func.return
}

// CHECK-LABEL: @unranked(
func.func @unranked(%a: tensor<*xf32>, %b: tensor<2x3xf32>) {
  %some = npu.pack %a, %b : tensor<*xf32>
  // CHECK: %some = {{.*}} : tensor<2x2x3xf32>
  %all = npu.pack %a, %a {axis = 2} : tensor<*xf32>
  // CHECK: %all = {{.*}} : tensor<*xf32>
  func.return
}

// CHECK-LABEL: @learned(
func.func @learned(%a: tensor<?xf32, #npu.dims<n>>, %b: tensor<?xf32, #npu.dims<m>>) {
  %r = npu.pack %a, %b : tensor<*xf32>
  // CHECK: %r = {{.*}} : tensor<2x?xf32, #npu.dims<n>>
  %later = npu.neg %b : tensor<*xf32>
  // CHECK: %later = {{.*}} : tensor<?xf32, #npu.dims<n>>
  func.return
}

// CHECK-LABEL: @unpack(
func.func @unpack(%x: tensor<?x2x5xf32, #npu.dims<n>>, %any: tensor<*xf32>) {
  %a, %b = npu.unpack %x {axis = -2} : tensor<*xf32>, tensor<*xf32>
  // CHECK: %a, %b = {{.*}} : tensor<?x5xf32, #npu.dims<n>>, tensor<?x5xf32, #npu.dims<n>>
  %only = npu.unpack %any : tensor<*xf32>
  // CHECK: %only = {{.*}} : tensor<*xf32>
  func.return
}
