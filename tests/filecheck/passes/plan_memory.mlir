// RUN: npu-opt %s -p 'npu-plan-memory{device=ascend910b}' | filecheck %s
// RUN: npu-opt %s -p 'npu-form-kernels{device=ascend910b}' | filecheck %s --check-prefix=KERNEL

// The relu works in place, and both operands of the concat are written straight into its result.
func.func @plan(%x: tensor<2x8xf32>) -> tensor<4x8xf32> {
  %a = npu.neg %x : tensor<2x8xf32>
  %b = npu.relu %a : tensor<2x8xf32>
  %c = npu.abs %x : tensor<2x8xf32>
  %both = npu.concat %b, %c {axis = 0} : tensor<4x8xf32>
  %y = npu.add %both, %both : tensor<4x8xf32>
  func.return %y : tensor<4x8xf32>
}

// CHECK:      npu.memory_plan = {arena_bytes = 128 : i64
// CHECK-NEXT: npu.neg %x {npu.offsets = [0 : i64]}
// CHECK-NEXT: npu.relu %a {npu.offsets = [0 : i64]}
// CHECK-NEXT: npu.abs %x {npu.offsets = [64 : i64]}
// CHECK-NEXT: npu.concat %b, %c {axis = 0, npu.offsets = [0 : i64]}

// KERNEL:      npu.kernel %x
// KERNEL:      npu.neg
// KERNEL-NEXT: npu.relu
