// RUN: npu-opt %s --print-op-generic | npu-opt -p npu-infer-shapes | filecheck %s

// CHECK-LABEL: @functions
func.func @functions(%x: tensor<?x8xbf16, #npu.dims<b>>) {
  %sqrt = npu.sqrt %x : tensor<*xbf16>
  // CHECK: %sqrt = npu.sqrt %x : tensor<?x8xbf16, #npu.dims<b>>
  %reciprocal = npu.reciprocal %x : tensor<*xbf16>
  // CHECK: %reciprocal = npu.reciprocal %x : tensor<?x8xbf16, #npu.dims<b>>
  %exp = npu.exp %x : tensor<*xbf16>
  // CHECK: %exp = npu.exp %x : tensor<?x8xbf16, #npu.dims<b>>
  %expm1 = npu.expm1 %x : tensor<*xbf16>
  // CHECK: %expm1 = npu.expm1 %x : tensor<?x8xbf16, #npu.dims<b>>
  %log = npu.log %x : tensor<*xbf16>
  // CHECK: %log = npu.log %x : tensor<?x8xbf16, #npu.dims<b>>
  %log1p = npu.log1p %x : tensor<*xbf16>
  // CHECK: %log1p = npu.log1p %x : tensor<?x8xbf16, #npu.dims<b>>
  %erf = npu.erf %x : tensor<*xbf16>
  // CHECK: %erf = npu.erf %x : tensor<?x8xbf16, #npu.dims<b>>
  %sin = npu.sin %x : tensor<*xbf16>
  // CHECK: %sin = npu.sin %x : tensor<?x8xbf16, #npu.dims<b>>
  %cos = npu.cos %x : tensor<*xbf16>
  // CHECK: %cos = npu.cos %x : tensor<?x8xbf16, #npu.dims<b>>
  %tan = npu.tan %x : tensor<*xbf16>
  // CHECK: %tan = npu.tan %x : tensor<?x8xbf16, #npu.dims<b>>
  %asin = npu.asin %x : tensor<*xbf16>
  // CHECK: %asin = npu.asin %x : tensor<?x8xbf16, #npu.dims<b>>
  %acos = npu.acos %x : tensor<*xbf16>
  // CHECK: %acos = npu.acos %x : tensor<?x8xbf16, #npu.dims<b>>
  %atan = npu.atan %x : tensor<*xbf16>
  // CHECK: %atan = npu.atan %x : tensor<?x8xbf16, #npu.dims<b>>
  %sinh = npu.sinh %x : tensor<*xbf16>
  // CHECK: %sinh = npu.sinh %x : tensor<?x8xbf16, #npu.dims<b>>
  %cosh = npu.cosh %x : tensor<*xbf16>
  // CHECK: %cosh = npu.cosh %x : tensor<?x8xbf16, #npu.dims<b>>
  %tanh = npu.tanh %x : tensor<*xbf16>
  // CHECK: %tanh = npu.tanh %x : tensor<?x8xbf16, #npu.dims<b>>
  %asinh = npu.asinh %x : tensor<*xbf16>
  // CHECK: %asinh = npu.asinh %x : tensor<?x8xbf16, #npu.dims<b>>
  %acosh = npu.acosh %x : tensor<*xbf16>
  // CHECK: %acosh = npu.acosh %x : tensor<?x8xbf16, #npu.dims<b>>
  %atanh = npu.atanh %x : tensor<*xbf16>
  // CHECK: %atanh = npu.atanh %x : tensor<?x8xbf16, #npu.dims<b>>
  func.return
}
