// RUN: npu-opt %s --dim n=3 --dim m=3 | filecheck %s
// RUN: npu-opt %s -p 'npu-specialize{dims="n=3"},npu-specialize{dims="n=3"}' | filecheck %s --check-prefix=ONE
// RUN: not npu-opt %s --dim batch=1 2>&1 | filecheck %s --check-prefix=UNKNOWN
// RUN: not npu-opt %s --dim n=3 --dim m=4 2>&1 | filecheck %s --check-prefix=CONFLICT

// CHECK: @main(%x: tensor<3x4xf32>, %y: tensor<3x4xf32>) -> (tensor<2x3x4xf32>, tensor<3xi64>)
// CHECK: %shape = npu.constant dense<[2, 3, 4]>
// ONE: @main(%x: tensor<3x4xf32>, %y: tensor<?x4xf32, #npu.dims<m>>) -> (tensor<2x3x4xf32>, tensor<3xi64>)
// UNKNOWN: error: there is no dimension 'batch' to fix; the inputs have: m, n
func.func @main(%x: tensor<?x4xf32, #npu.dims<n>>, %y: tensor<?x4xf32, #npu.dims<m>>) -> (tensor<2x?x4xf32, #npu.dims<n>>, tensor<3xi64>) {
  // CONFLICT: specialize.mlir:{{[0-9]+}}:3: error: npu.pack: operand 1 has shape [4, 4], but those before it have [3, 4] (with m = 4, n = 3)
  %pair = npu.pack %x, %y : tensor<2x?x4xf32, #npu.dims<n>>
  %shape = npu.shape %pair : tensor<3xi64>
  func.return %pair, %shape : tensor<2x?x4xf32, #npu.dims<n>>, tensor<3xi64>
}
