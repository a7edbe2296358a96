// RUN: npu-opt %s -p npu-infer-shapes | npu-opt --print-op-generic | npu-opt | filecheck %s
// RUN: xdsl-opt %s -p canonicalize,cse,dce | filecheck %s --check-prefix STOCK

// The result is inferred through the body.
// CHECK: %y = npu.kernel %x after(%start) : tensor<?x4xf32, #npu.dims<n>> {
// CHECK-NEXT: ^bb0(%a: tensor<?x4xf32, #npu.dims<n>>):

// The body keeps its own constant, although an equal one comes before the kernel.
// STOCK: npu.constant dense<2.0>
// STOCK: npu.kernel
// STOCK: npu.constant dense<2.0>
// STOCK: npu.yield
func.func @main(%x: tensor<?x4xf32, #npu.dims<n>>) -> (tensor<*xf32>, tensor<f32>) {
  %start = npu.start_of_sequence : !npu.token
  %outer = npu.constant dense<2.0> : tensor<f32>
  %y = npu.kernel %x after(%start) : tensor<*xf32> {
  ^bb0(%a: tensor<?x4xf32, #npu.dims<n>>):
    %two = npu.constant dense<2.0> : tensor<f32>
    %twice = npu.mul %a, %two : tensor<*xf32>
    npu.yield %twice
  }
  func.return %y, %outer : tensor<*xf32>, tensor<f32>
}
