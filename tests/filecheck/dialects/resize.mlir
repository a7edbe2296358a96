// RUN: npu-opt %s --print-op-generic | npu-opt -p npu-infer-shapes | filecheck %s

// CHECK-LABEL: @resize
func.func @resize(%x: tensor<?x3x?x10xf32, #npu.dims<b, h>>, %computed: tensor<1xf32>, %any: tensor<*xf32>) {
  %scales = npu.constant dense<[1.0, 1.0, 2.0, 0.7]> : tensor<4xf32>
  %half = npu.constant dense<0.5> : tensor<1xf32>
  %to = npu.constant dense<[6, 5]> : tensor<2xi64>
  %scaled = npu.resize %x, none, %scales {mode = "linear"} : tensor<*xf32>
  // CHECK: %scaled = npu.resize %x, none, %scales {mode = "linear"} : tensor<?x3x?x7xf32, #npu.dims<b, 2 * h>>
  %halved = npu.resize %x, none, %half {axes = [2]} : tensor<*xf32>
  // CHECK: %halved = npu.resize %x, none, %half {axes = [2]} : tensor<?x3x?x10xf32, #npu.dims<b, h floordiv 2>>
  %sized = npu.resize %x, none, none, %to {axes = [2, 3]} : tensor<*xf32>
  // CHECK: %sized = npu.resize %x, none, none, %to {axes = [2, 3]} : tensor<?x3x6x5xf32, #npu.dims<b>>
  %fitted = npu.resize %x, none, none, %to {axes = [1, 3], keep_aspect_ratio_policy = "not_smaller"} : tensor<*xf32>
  // CHECK: %fitted = npu.resize %x, none, none, %to {axes = [1, 3], keep_aspect_ratio_policy = "not_smaller"} : tensor<?x6x?x20xf32, #npu.dims<b, h>>
  %unknown = npu.resize %x, none, %computed {axes = [-1]} : tensor<*xf32>
  // CHECK: %unknown = npu.resize %x, none, %computed {axes = [-1]} : tensor<?x3x?x?xf32, #npu.dims<b, h, n0>>
  %ranked = npu.resize %any, none, none, %to : tensor<*xf32>
  // CHECK: %ranked = npu.resize %any, none, none, %to : tensor<6x5xf32>
  func.return
}
