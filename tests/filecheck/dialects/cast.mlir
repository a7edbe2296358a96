// RUN: NPU_ROUNDTRIP | filecheck %s

// CHECK-LABEL: @modes
// CHECK-NEXT: %plain = npu.cast %x : tensor<4xf16>
// CHECK-NEXT: %rint = npu.cast %x {mode = "rint"} : tensor<4xi32>
// CHECK-NEXT: %round = npu.cast %x {mode = "round"} : tensor<4xi32>
// CHECK-NEXT: %floor = npu.cast %x {mode = "floor"} : tensor<4xbf16>
// CHECK-NEXT: %ceil = npu.cast %x {mode = "ceil"} : tensor<4xui8>
// CHECK-NEXT: %trunc = npu.cast %x {mode = "trunc"} : tensor<4xf8E5M2>
// CHECK-NEXT: %odd = npu.cast %x {mode = "odd"} : tensor<4xf16>
// CHECK-NEXT: %clamped = npu.cast %x {saturate = true} : tensor<4xi8>
func.func @modes(%x: tensor<4xf32>) {
  %plain = npu.cast %x : tensor<4xf16>
  %rint = npu.cast %x {mode = "rint"} : tensor<4xi32>
  %round = npu.cast %x {mode = "round"} : tensor<4xi32>
  %floor = npu.cast %x {mode = "floor"} : tensor<4xbf16>
  %ceil = npu.cast %x {mode = "ceil"} : tensor<4xui8>
  %trunc = npu.cast %x {mode = "trunc"} : tensor<4xf8E5M2>
  %odd = npu.cast %x {mode = "odd"} : tensor<4xf16>
  %clamped = npu.cast %x {saturate = true} : tensor<4xi8>
  func.return
}

// CHECK-LABEL: @shapes
// CHECK: %named = npu.cast %x after(%start) : tensor<?x2xi1, #npu.dims<n>>
// CHECK-NEXT: %vague = npu.cast %x : tensor<*xf32>
// CHECK-NEXT: %scalar = npu.cast %s : tensor<f64>
func.func @shapes(%x: tensor<?x2xbf16, #npu.dims<n>>, %s: tensor<i1>) {
  %start = npu.start_of_sequence : !npu.token
  %named = npu.cast %x after(%start) : tensor<?x2xi1, #npu.dims<n>>
  %vague = npu.cast %x : tensor<*xf32>
  %scalar = npu.cast %s : tensor<f64>
  func.return
}
