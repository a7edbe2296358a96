// RUN: npu-opt %s --print-op-generic | npu-opt -p npu-infer-shapes | filecheck %s

// CHECK-LABEL: @signal
func.func @signal(
    %x: tensor<?x?x1xf32, #npu.dims<b, s>>,
    %z: tensor<?x?x2xf32, #npu.dims<b, s>>,
    %window: tensor<16xf32>,
    %computed: tensor<i64>) {
  %four = npu.constant dense<4> : tensor<i64>
  %zero = npu.constant dense<0> : tensor<i64>
  %frames = npu.stft %x, %four, %window : tensor<*xf32>
  // CHECK: %frames = npu.stft %x, %four, %window : tensor<?x?x9x2xf32, #npu.dims<b, s floordiv 4 - 3>>
  %both = npu.stft %z, %four, none, %four {onesided = false} : tensor<*xf32>
  // CHECK: %both = npu.stft %z, %four, none, %four {onesided = false} : tensor<?x?x4x2xf32, #npu.dims<b, s floordiv 4>>
  %half = npu.dft %x {onesided = true} : tensor<*xf32>
  // CHECK: %half = npu.dft %x {onesided = true} : tensor<?x?x2xf32, #npu.dims<b, s floordiv 2 + 1>>
  %real = npu.dft %z {inverse = true, onesided = true} : tensor<*xf32>
  // CHECK: %real = npu.dft %z {inverse = true, onesided = true} : tensor<?x?x1xf32, #npu.dims<b, 2 * s - 2>>
  %cut = npu.dft %z, %four, %zero : tensor<*xf32>
  // CHECK: %cut = npu.dft %z, %four, %zero : tensor<4x?x2xf32, #npu.dims<s>>
  %somewhere = npu.dft %z, %four, %computed : tensor<*xf32>
  // CHECK: %somewhere = npu.dft %z, %four, %computed : tensor<?x?x2xf32>
  func.return
}
