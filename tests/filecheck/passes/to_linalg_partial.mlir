// RUN: npu-opt %s --split-input-file -p npu-to-linalg --verify-diagnostics | filecheck %s --check-prefix=ERROR
// RUN: npu-opt %s --split-input-file -p 'npu-to-linalg{partial=true}' -o %t.mlir && filecheck %s --input-file %t.mlir
// RUN: npu-opt %t.mlir --split-input-file -p 'npu-to-linalg{partial=true}' | diff %t.mlir -

// ERROR: to_linalg_partial.mlir:15:3: error: npu.non_zero: can't be lowered to linalg: it has no lowering; with partial=true it is left in place
// The op that stays takes the control edge that it had through a lowered one.
// CHECK-LABEL: @no_lowering
// CHECK: arith.negf
// CHECK: %found = npu.non_zero %{{.*}} after(%start) : tensor<1x?xi64, #npu.dims<n0>>
// CHECK: tensor.dim %found
// CHECK: arith.addi
func.func @no_lowering(%x: tensor<?xf32, #npu.dims<n>>) -> tensor<1x?xi64> {
  %start = npu.start_of_sequence : !npu.token
  %y = npu.neg %x after(%start) : tensor<?xf32>
  %found = npu.non_zero %y : tensor<1x?xi64>
  %twice = npu.add %found, %found : tensor<1x?xi64>
  func.return %twice : tensor<1x?xi64>
}

// -----

// ERROR: npu.relu: can't be lowered to linalg: the rank of tensor<*xf32> is unknown
// CHECK-LABEL: @unranked
// CHECK-NEXT: npu.relu
func.func @unranked(%x: tensor<*xf32>) -> tensor<*xf32> {
  %y = npu.relu %x : tensor<*xf32>
  func.return %y : tensor<*xf32>
}

// -----

// ERROR: npu.reduce_sum: can't be lowered to linalg: its axes must be constant
// CHECK-LABEL: @axes_at_run_time
// CHECK-NEXT: npu.reduce_sum
func.func @axes_at_run_time(%x: tensor<2x3xf32>, %axes: tensor<1xi64>) -> tensor<?x?xf32> {
  %y = npu.reduce_sum %x, %axes : tensor<?x?xf32>
  func.return %y : tensor<?x?xf32>
}

// -----

// ERROR: npu.cast: can't be lowered to linalg: mode "floor" has no lowering from i64 to f32
// Nothing is left of a lowering that gave up half way.
// CHECK-LABEL: @gives_up
// CHECK-NEXT: npu.cast
func.func @gives_up(%x: tensor<?xi64>) -> tensor<?xf32> {
  %y = npu.cast %x {mode = "floor"} : tensor<?xf32>
  func.return %y : tensor<?xf32>
}

// -----

// ERROR: npu.average_pool: can't be lowered to linalg: runtimes disagree on how a dilated window counts
// CHECK-LABEL: @disputed
// CHECK-NEXT: npu.average_pool
func.func @disputed(%x: tensor<1x1x6xf32>) -> tensor<1x1x3xf32> {
  %y = npu.average_pool %x {kernel_shape = [2], dilations = [2], strides = [2], ceil_mode = true, count_include_pad = true} : tensor<1x1x3xf32>
  func.return %y : tensor<1x1x3xf32>
}

// -----

// ERROR: npu.if: can't be lowered to linalg: it has no lowering
// CHECK-LABEL: @inside_a_region
// CHECK-NEXT: npu.if
// CHECK: math.exp
// CHECK: npu.yield
func.func @inside_a_region(%c: tensor<i1>, %x: tensor<?xf32, #npu.dims<n>>) -> tensor<?xf32> {
  %y = npu.if %c : tensor<?xf32> {
    %e = npu.exp %x : tensor<?xf32>
    npu.yield %e
  }, {
    npu.yield %x
  }
  func.return %y : tensor<?xf32>
}
