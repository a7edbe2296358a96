// RUN: npu-opt %s -p npu-form-loads -o %t.mlir && filecheck %s < %t.mlir
// RUN: npu-opt %t.mlir -p npu-form-loads | diff %t.mlir -

// CHECK-LABEL: @heads
// CHECK-NEXT: %keys = npu.load %x {layout = #npu.layout<axes = [0, 1, 2, 3], repeats = [b, 4, 8, s], strides = [32 * s, 8, 1, 32], vectorized = [0, 1, 2, 3]>, npu.nodes = ["%split", "%keys"]} : tensor<?x4x8x?xf32, #npu.dims<b, s>>
// CHECK-NEXT: func.return
func.func @heads(%x: tensor<?x?x32xf32, #npu.dims<b, s>>) -> tensor<*xf32> {
  %shape = npu.constant dense<[0, 0, 4, 8]> : tensor<4xi64>
  %split = npu.reshape %x, %shape : tensor<*xf32>
  %keys = npu.transpose %split {perm = [0, 2, 3, 1]} : tensor<*xf32>
  func.return %keys : tensor<*xf32>
}

// CHECK-LABEL: @cut
// CHECK-NEXT: %t = npu.load %x {{.*}} repeats = [3, 2], strides = [1, 3]
// CHECK-NEXT: %rest = npu.load %t {{.*}} repeats = [5], strides = [1], vectorized = [0], offset = 1>
// CHECK-NEXT: func.return
func.func @cut(%x: tensor<2x3xf32>) -> tensor<*xf32> {
  %t = npu.transpose %x : tensor<*xf32>
  %last = npu.constant dense<-1> : tensor<1xi64>
  %flat = npu.reshape %t, %last : tensor<*xf32>
  %one = npu.constant dense<1> : tensor<1xi64>
  %end = npu.constant dense<99> : tensor<1xi64>
  %rest = npu.slice %flat, %one, %end : tensor<*xf32>
  func.return %rest : tensor<*xf32>
}

// The reshape in the middle is no view of %x, but the whole chain is.
// CHECK-LABEL: @view_again
// CHECK-NEXT: %back = npu.load %x {{.*}} repeats = [n, 2], strides = [1, n]
// CHECK-NEXT: func.return
func.func @view_again(%x: tensor<2x?xf32, #npu.dims<n>>) -> tensor<*xf32> {
  %t = npu.transpose %x : tensor<*xf32>
  %flat = npu.flatten %t {axis = 0} : tensor<*xf32>
  %pairs = npu.constant dense<[-1, 2]> : tensor<2xi64>
  %back = npu.reshape %flat, %pairs : tensor<*xf32>
  func.return %back : tensor<*xf32>
}

// CHECK-LABEL: @split
// CHECK-NEXT: %k = npu.load %x {{.*}} repeats = [n, 4], strides = [12, 1], vectorized = [0, 1], offset = 4>
// CHECK-NEXT: %t = npu.load %x {{.*}} repeats = [4, n], strides = [1, 12], vectorized = [0, 1], offset = 8>
// CHECK-NEXT: func.return
func.func @split(%x: tensor<?x12xf32, #npu.dims<n>>) -> (tensor<*xf32>, tensor<*xf32>) {
  %q, %k, %v = npu.split %x {axis = -1} : tensor<*xf32>, tensor<*xf32>, tensor<*xf32>
  %t = npu.transpose %v : tensor<*xf32>
  func.return %k, %t : tensor<*xf32>, tensor<*xf32>
}

// n may be 1, and is then broadcast.
// CHECK-LABEL: @expand
// CHECK-NEXT: repeats = [3, 5], strides = [0, min(max(n - 1, 0), 1)]
func.func @expand(%x: tensor<?xf32, #npu.dims<n>>) -> tensor<*xf32> {
  %shape = npu.constant dense<[3, 5]> : tensor<2xi64>
  %wide = npu.expand %x, %shape : tensor<*xf32>
  func.return %wide : tensor<*xf32>
}

// CHECK-LABEL: @size_of_another_value
// CHECK-NEXT: %found = npu.non_zero
// CHECK-NEXT: npu.load %x, %found {layout = #npu.layout<axes = [0, 1], repeats = [1, hits], strides = [0, 0], vectorized = [0, 1]>} :
func.func @size_of_another_value(%x: tensor<f32>, %mask: tensor<9xi1>) -> tensor<*xf32> {
  %found = npu.non_zero %mask : tensor<1x?xi64, #npu.dims<hits>>
  %shape = npu.shape %found : tensor<2xi64>
  %wide = npu.expand %x, %shape : tensor<*xf32>
  func.return %wide : tensor<*xf32>
}

// CHECK-LABEL: @unnamed_size
// CHECK-NEXT: repeats = [4, size0], strides = [1, 4], vectorized = [0, 1]>, symbols = #npu.symbols<size0 = operand 0 axis 0>} : tensor<4x?xf32>
func.func @unnamed_size(%x: tensor<?x4xf32>) -> tensor<*xf32> {
  %t = npu.transpose %x : tensor<*xf32>
  func.return %t : tensor<*xf32>
}

// CHECK-LABEL: @keeps_order
// CHECK-NEXT: %t = npu.start_of_sequence
// CHECK-NEXT: %b = npu.load %x {{.*}} after(%t) :
// CHECK-NEXT: func.return
func.func @keeps_order(%x: tensor<2x3xf32>) -> tensor<*xf32> {
  %t = npu.start_of_sequence : !npu.token
  %a = npu.transpose %x after(%t) : tensor<*xf32>
  %b = npu.transpose %a : tensor<*xf32>
  func.return %b : tensor<*xf32>
}

// CHECK-LABEL: @written_loads
// CHECK-NEXT: %b = npu.load %x {layout = #npu.layout<axes = [5], repeats = [3], strides = [20], vectorized = [], offset = 3>
// CHECK-NEXT: func.return
func.func @written_loads(%x: tensor<64xf32>) -> tensor<3xf32> {
  %a = npu.load %x {layout = #npu.layout<axes = [0, 1], repeats = [3, 4], strides = [20, 2], vectorized = [1], offset = 1>} : tensor<3x4xf32>
  %b = npu.load %a {layout = #npu.layout<axes = [5], repeats = [3], strides = [4], vectorized = [], offset = 1>} : tensor<3xf32>
  func.return %b : tensor<3xf32>
}

// A size from one branch isn't there in the other, nor before the op that makes it.
// CHECK-LABEL: @regions
// CHECK: %a = npu.non_zero
// CHECK-NEXT: npu.load %a {
// CHECK: %b = npu.non_zero
// CHECK-NEXT: npu.load %b {
func.func @regions(%p: tensor<i1>, %mask: tensor<9xi1>) -> tensor<*xi64> {
  %r = npu.if %p : tensor<*xi64> {
    %a = npu.non_zero %mask : tensor<1x?xi64, #npu.dims<hits>>
    %t = npu.transpose %a : tensor<*xi64>
    npu.yield %t
  }, {
    %b = npu.non_zero %mask : tensor<1x?xi64, #npu.dims<hits>>
    %u = npu.transpose %b : tensor<*xi64>
    npu.yield %u
  }
  func.return %r : tensor<*xi64>
}

// CHECK-LABEL: @left_alone
// CHECK-NOT: npu.load
func.func @left_alone(%any: tensor<*xf32>, %x: tensor<?xf32, #npu.dims<n>>, %at: tensor<1xi64>) -> (tensor<*xf32>, tensor<*xf32>, tensor<*xf32>, tensor<*xi64>) {
  %unranked = npu.transpose %any : tensor<*xf32>
  %zero = npu.constant dense<0> : tensor<1xi64>
  %from_data = npu.slice %x, %zero, %at : tensor<*xf32>
  %to_data = npu.expand %x, %at : tensor<*xf32>
  %shape = npu.shape %x : tensor<1xi64>
  %size = npu.squeeze %shape : tensor<*xi64>
  func.return %unranked, %from_data, %to_data, %size : tensor<*xf32>, tensor<*xf32>, tensor<*xf32>, tensor<*xi64>
}
