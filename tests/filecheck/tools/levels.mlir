// RUN: npu-opt %s | filecheck %s --check-prefix=O0
// RUN: npu-opt %s -O0 | filecheck %s --check-prefix=O0
// RUN: npu-opt %s -O1 | filecheck %s --check-prefix=O1
// RUN: npu-opt %s -O2 | filecheck %s --check-prefix=O2
// RUN: npu-opt %s -O3 --profile | filecheck %s --check-prefix=O3
// RUN: npu-opt %s -O2 --disable-pass npu-fold | filecheck %s --check-prefix=NO-FOLD
// RUN: not npu-opt %s -O2 --disable-pass npu-folt 2>&1 | filecheck %s --check-prefix=UNKNOWN
// RUN: npu-opt %s -O2 --report summary --report shapes -o %t.mlir 2>&1 | filecheck %s --check-prefix=REPORT

// O0: npu.rank %x
// O0: npu.neg %once : tensor<*xf32>

// O1: npu.constant dense<2>
// O1: npu.neg %once : tensor<?x4xf32, #npu.dims<n>>

// O2-NOT: npu.neg
// O2: npu.mat_mul %x, %w

// O3: npu.start_of_sequence
// O3: npu.gemm %x, %w, %y after(

// NO-FOLD: npu.rank %x
// NO-FOLD-NOT: npu.neg

// UNKNOWN: there is no pass 'npu-folt' to disable

// REPORT: npu.neg {{ *}}2 {{ *}}0
// REPORT: symbols: k, n
// REPORT: k = 4 {{ *}}npu.mat_mul
// REPORT: n0 {{.*}}npu.non_zero
func.func @main(%x: tensor<?x4xf32, #npu.dims<n>>, %w: tensor<?x3xf32, #npu.dims<k>>, %y: tensor<3xf32>) -> (tensor<i32>, tensor<*xi64>) {
  %rank = npu.rank %x : tensor<i32>
  %once = npu.neg %x : tensor<*xf32>
  %twice = npu.neg %once : tensor<*xf32>
  %product = npu.mat_mul %twice, %w : tensor<*xf32>
  %sum = npu.add %product, %y : tensor<*xf32>
  %places = npu.non_zero %sum : tensor<*xi64>
  func.return %rank, %places : tensor<i32>, tensor<*xi64>
}
