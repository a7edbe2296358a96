// RUN: NPU_ROUNDTRIP | filecheck %s

func.func @exact() {
  // CHECK: dense<[0x7FC00001, 0xFF800000, 0x7F800000, -0.0, 1.234567e+06, 1.0e-45]> : tensor<6xf32>
  %special = npu.constant dense<[0x7FC00001, 0xFF800000, 0x7F800000, -0.0, 1234567.0, 1.0e-45]> : tensor<6xf32>
  // CHECK: dense<[1.0, -2.0]> : tensor<2xf32>
  %bytes = npu.constant dense<"0x0000803F000000C0"> : tensor<2xf32>
  // CHECK: dense<[true, false]> : tensor<2xi1>
  %flags = npu.constant dense<[true, false]> : tensor<2xi1>
  // CHECK: dense<[-9223372036854775808, 9223372036854775807]> : tensor<2xi64>
  %extremes = npu.constant dense<[-9223372036854775808, 9223372036854775807]> : tensor<2xi64>
  // CHECK: dense<0.5> : tensor<1000x1000xbf16>
  %splat = npu.constant dense<0.5> : tensor<1000x1000xbf16>
  // CHECK: dense<> : tensor<0x3xui8>
  %empty = npu.constant dense<> : tensor<0x3xui8>
  func.return
}

// CHECK: @dimensions(%x: tensor<?x?x?xf32, #npu.dims<a * b + 2 * a, "batch size", ?>>, %y: tensor<?xf32, #npu.dims<(n + 1) floordiv 2>>)
func.func @dimensions(%x: tensor<?x?x?xf32, #npu.dims<(b + 2) * a, "batch size", ?>>, %y: tensor<?xf32, #npu.dims<n ceildiv 2>>) {
  func.return
}
