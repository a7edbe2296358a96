// RUN: NPU_ROUNDTRIP | filecheck %s --check-prefix=TEXT
// RUN: npu-opt %s -p npu-infer-shapes | filecheck %s

// CHECK-LABEL: @mat_mul
func.func @mat_mul(%x: tensor<?x?x?xf32, #npu.dims<b, s, k>>, %w: tensor<8x4xf32>, %y: tensor<?x4x?xf32, #npu.dims<c, t>>, %v: tensor<4xf32>, %any: tensor<*xf32>) {
  %weighted = npu.mat_mul %x, %w : tensor<*xf32>
  // CHECK: %weighted = {{.*}} : tensor<?x?x4xf32, #npu.dims<b, s>>
  // Either batch size may be 1.
  %batched = npu.mat_mul %weighted, %y : tensor<*xf32>
  // CHECK: %batched = {{.*}} : tensor<?x?x?xf32, #npu.dims<broadcast(b, c), s, t>>
  %rows = npu.mat_mul %weighted, %v : tensor<*xf32>
  // CHECK: %rows = {{.*}} : tensor<?x?xf32, #npu.dims<b, s>>
  %columns = npu.mat_mul %v, %y : tensor<*xf32>
  // CHECK: %columns = {{.*}} : tensor<?x?xf32, #npu.dims<c, t>>
  %dot = npu.mat_mul %v, %v : tensor<*xf32>
  // CHECK: %dot = {{.*}} : tensor<f32>
  %unranked = npu.mat_mul %any, %w : tensor<*xf32>
  // CHECK: %unranked = {{.*}} : tensor<*xf32>
  // The first product forced k to be 8.
  %learned = npu.neg %x : tensor<*xf32>
  // CHECK: %learned = {{.*}} : tensor<?x?x8xf32, #npu.dims<b, s>>
  func.return
}

// CHECK-LABEL: @gemm
func.func @gemm(%x: tensor<?x8xf32, #npu.dims<m>>, %y: tensor<?x8x?xf32, #npu.dims<b, m>>, %w: tensor<4x8xf32>, %c: tensor<4xf32>, %any: tensor<*xf32>) {
  %layer = npu.gemm %x, %w, %c {alpha = 0.5, beta = 2.0, transB = true} : tensor<*xf32>
  // TEXT: %layer = npu.gemm %x, %w, %c {alpha = 0.5, beta = 2.0, transB = true} :
  // CHECK: %layer = {{.*}} : tensor<?x4xf32, #npu.dims<m>>
  %batched = npu.gemm %y, %w {transA = true, transB = true} : tensor<*xf32>
  // TEXT: %batched = npu.gemm %y, %w {transA = true, transB = true} :
  // CHECK: %batched = {{.*}} : tensor<?x?x4xf32, #npu.dims<b, m>>
  %vector = npu.gemm %c, %w : tensor<*xf32>
  // CHECK: %vector = {{.*}} : tensor<8xf32>
  %unranked = npu.gemm %x, %any : tensor<*xf32>
  // CHECK: %unranked = {{.*}} : tensor<?x?xf32, #npu.dims<m, ?>>
  func.return
}

// CHECK-LABEL: @einsum
func.func @einsum(%x: tensor<?x?x8xf32, #npu.dims<b, s>>, %y: tensor<?x?x8xf32, #npu.dims<c, t>>, %squares: tensor<?x3x3xf32, #npu.dims<b>>, %any: tensor<*xf32>) {
  %scores = npu.einsum %x, %y {equation = "bsd,btd->bst"} : tensor<*xf32>
  // TEXT: %scores = npu.einsum %x, %y {equation = "bsd,btd->bst"} :
  // CHECK: %scores = {{.*}} : tensor<?x?x?xf32, #npu.dims<broadcast(b, c), s, t>>
  %implicit = npu.einsum %x {equation = "...ba"} : tensor<*xf32>
  // TEXT: %implicit = npu.einsum %x {equation = "...ba"} :
  // CHECK: %implicit = {{.*}} : tensor<?x8x?xf32, #npu.dims<b, s>>
  %diagonal = npu.einsum %squares {equation = "...ii->...i"} : tensor<*xf32>
  // TEXT: %diagonal = npu.einsum %squares {equation = "...ii->...i"} :
  // CHECK: %diagonal = {{.*}} : tensor<?x3xf32, #npu.dims<b>>
  %ranked = npu.einsum %x, %any {equation = "bsd,de->se"} : tensor<*xf32>
  // TEXT: %ranked = npu.einsum %x, %any {equation = "bsd,de->se"} :
  // CHECK: %ranked = {{.*}} : tensor<?x?xf32, #npu.dims<s, ?>>
  %unranked = npu.einsum %any {equation = "...i->..."} : tensor<*xf32>
  // TEXT: %unranked = npu.einsum %any {equation = "...i->..."} :
  // CHECK: %unranked = {{.*}} : tensor<*xf32>
  func.return
}
