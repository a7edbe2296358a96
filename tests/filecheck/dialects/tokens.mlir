// RUN: NPU_ROUNDTRIP | filecheck %s

// CHECK:      %start = npu.start_of_sequence : !npu.token
// CHECK-NEXT: %a = npu.neg %x after(%start) : tensor<2xf32>
// CHECK-NEXT: %nothing = npu.after_all : !npu.token
// CHECK-NEXT: %mixed = npu.after_all %start, %a, %nothing : !npu.token
// CHECK-NEXT: %later = npu.after_all %nothing after(%start, %mixed) : !npu.token
// CHECK-NEXT: %b = npu.neg %x after(%later, %start) : tensor<2xf32>
func.func @tokens(%x: tensor<2xf32>) {
  %start = npu.start_of_sequence : !npu.token
  %a = npu.neg %x after(%start) : tensor<2xf32>
  %nothing = npu.after_all : !npu.token
  %mixed = npu.after_all %start, %a, %nothing : !npu.token
  %later = npu.after_all %nothing after(%start, %mixed) : !npu.token
  %b = npu.neg %x after(%later, %start) : tensor<2xf32>
  func.return
}
