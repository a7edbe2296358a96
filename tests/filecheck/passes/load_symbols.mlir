// A load stays valid when a pass respells or replaces the operand that gives it a symbol.
// RUN: npu-opt %s -p npu-infer-shapes | npu-opt | filecheck %s
// RUN: npu-opt %s --dim n=6 -O2 | npu-opt | filecheck %s --check-prefix FIXED

// CHECK: %same = npu.neg %x : tensor<?xf32, #npu.dims<n>>
// CHECK-NEXT: repeats = [k floordiv 2], strides = [2], vectorized = [0]>, symbols = #npu.symbols<k = operand 1 axis 0>} : tensor<?xf32, #npu.dims<n floordiv 2>>
// FIXED: npu.load {{.*}} : tensor<3xf32>
func.func @main(%x: tensor<?xf32, #npu.dims<n>>) -> tensor<*xf32> {
  %same = npu.neg %x : tensor<?xf32, #npu.dims<k>>
  %even = npu.load %x, %same {layout = #npu.layout<axes = [0], repeats = [k floordiv 2], strides = [2], vectorized = [0]>} : tensor<*xf32>
  func.return %even : tensor<*xf32>
}
