// RUN: NPU_ROUNDTRIP | npu-opt -p npu-infer-shapes | filecheck %s

// CHECK-LABEL: @reshape(
func.func @reshape(%x: tensor<?x?x64xf32, #npu.dims<b, s>>, %target: tensor<2xi64>) {
  %heads = npu.constant dense<[0, 0, -1, 16]> : tensor<4xi64>
  %split = npu.reshape %x, %heads : tensor<*xf32>
  // CHECK: %split = {{.*}} : tensor<?x?x4x16xf32, #npu.dims<b, s>>
  %rows = npu.constant dense<[-1, 64]> : tensor<2xi64>
  %flat = npu.reshape %x, %rows : tensor<*xf32>
  // CHECK: %flat = {{.*}} : tensor<?x64xf32, #npu.dims<b * s>>
  %shape = npu.shape %x : tensor<3xi64>
  %back = npu.reshape %flat, %shape {allowzero = 1} : tensor<*xf32>
  // CHECK: %back = {{.*}} : tensor<?x?x64xf32, #npu.dims<b, s>>
  %matrix = npu.flatten %x {axis = 1} : tensor<*xf32>
  // CHECK: %matrix = {{.*}} : tensor<?x?xf32, #npu.dims<b, 64 * s>>
  %any = npu.reshape %x, %target : tensor<*xf32>
  // CHECK: %any = {{.*}} : tensor<?x?xf32, #npu.dims<n0, n1>>
  func.return
}

// CHECK-LABEL: @ones(
func.func @ones(%x: tensor<1x?x1xf32, #npu.dims<n>>, %y: tensor<1x4xf32>) {
  %last = npu.constant dense<[-1]> : tensor<1xi64>
  %squeezed = npu.squeeze %x, %last : tensor<*xf32>
  // CHECK: %squeezed = {{.*}} : tensor<1x?xf32, #npu.dims<n>>
  // n may be 1 too.
  %open = npu.squeeze %x : tensor<*xf32>
  // CHECK: %open = {{.*}} : tensor<*xf32>
  %all = npu.squeeze %y : tensor<*xf32>
  // CHECK: %all = {{.*}} : tensor<4xf32>
  %ends = npu.constant dense<[0, -1]> : tensor<2xi64>
  %wrapped = npu.unsqueeze %all, %ends : tensor<*xf32>
  // CHECK: %wrapped = {{.*}} : tensor<1x4x1xf32>
  func.return
}

// CHECK-LABEL: @transpose_and_expand(
func.func @transpose_and_expand(%x: tensor<?x1x?xf32, #npu.dims<a, c>>) {
  %reversed = npu.transpose %x : tensor<*xf32>
  // CHECK: %reversed = {{.*}} : tensor<?x1x?xf32, #npu.dims<c, a>>
  %rolled = npu.transpose %x {perm = [1, 2, 0]} : tensor<*xf32>
  // CHECK: %rolled = {{.*}} : tensor<1x?x?xf32, #npu.dims<c, a>>
  %shape = npu.constant dense<[2, 1, 5, 1]> : tensor<4xi64>
  %expanded = npu.expand %x, %shape : tensor<*xf32>
  // CHECK: %expanded = {{.*}} : tensor<2x?x5x?xf32, #npu.dims<a, c>>
  func.return
}

// CHECK-LABEL: @slice(
func.func @slice(%x: tensor<?x10xf32, #npu.dims<n>>) {
  %zero = npu.constant dense<[0]> : tensor<1xi64>
  %one = npu.constant dense<[1]> : tensor<1xi64>
  %four = npu.constant dense<[4]> : tensor<1xi64>
  %end = npu.constant dense<[9223372036854775807]> : tensor<1xi64>
  %back = npu.constant dense<[-1]> : tensor<1xi64>
  %start = npu.constant dense<[-9223372036854775807]> : tensor<1xi64>
  %head = npu.slice %x, %zero, %four : tensor<*xf32>
  // CHECK: %head = {{.*}} : tensor<?x10xf32, #npu.dims<min(n, 4)>>
  %tail = npu.slice %x, %one, %end : tensor<*xf32>
  // CHECK: %tail = {{.*}} : tensor<?x10xf32, #npu.dims<max(n - 1, 0)>>
  %every_fourth = npu.slice %x, %zero, %end, %one, %four : tensor<*xf32>
  // CHECK: %every_fourth = {{.*}} : tensor<?x3xf32, #npu.dims<n>>
  %reversed = npu.slice %x, %back, %start, none, %back : tensor<*xf32>
  // CHECK: %reversed = {{.*}} : tensor<?x10xf32, #npu.dims<n>>
  func.return
}

// CHECK-LABEL: @split(
func.func @split(%x: tensor<?x7xf32, #npu.dims<n>>) {
  %parts = npu.constant dense<[3, 4]> : tensor<2xi64>
  %a, %b = npu.split %x, %parts {axis = 1} : tensor<*xf32>, tensor<*xf32>
  // CHECK: %a, %b = {{.*}} : tensor<?x3xf32, #npu.dims<n>>, tensor<?x4xf32, #npu.dims<n>>
  %c, %d = npu.split %x {axis = -1, num_outputs = 2} : tensor<*xf32>, tensor<*xf32>
  // CHECK: %c, %d = {{.*}} : tensor<?x4xf32, #npu.dims<n>>, tensor<?x3xf32, #npu.dims<n>>
  func.return
}
