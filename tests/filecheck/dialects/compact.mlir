// RUN: npu-opt %s --print-op-generic | npu-opt -p npu-infer-shapes | filecheck %s

// CHECK-LABEL: @compact
func.func @compact(%x: tensor<?x6xf32, #npu.dims<b>>, %scale: tensor<f32>, %bytes: tensor<?xui8>) {
  %zero = npu.constant dense<"0x0D"> : tensor<i4>
  // CHECK: %zero = npu.constant dense<-3> : tensor<i4>
  %q = npu.quantize_linear %x, %scale, %zero : tensor<*xi4>
  // CHECK: %q = npu.quantize_linear %x, %scale, %zero : tensor<?x6xi4, #npu.dims<b>>
  %unsigned = npu.bit_cast %q {to = 21} : tensor<*xui4>
  // CHECK: %unsigned = npu.bit_cast %q {to = 21} : tensor<?x6xui4, #npu.dims<b>>
  %flat = npu.flatten %unsigned {axis = 0} : tensor<*xui4>
  // CHECK: %flat = npu.flatten %unsigned {axis = 0} : tensor<1x?xui4, #npu.dims<{{.*}}b{{.*}}>>
  %weight = npu.dequantize_packed %bytes {format = "gguf:q4_0", shape = [2, 32]} : tensor<*xf32>
  // CHECK: %weight = npu.dequantize_packed {{.*}} : tensor<2x32xf32>
  func.return
}
