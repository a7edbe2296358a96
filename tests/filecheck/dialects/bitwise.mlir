// RUN: npu-opt %s --print-op-generic | npu-opt -p npu-infer-shapes | filecheck %s

// CHECK-LABEL: @bitwise
func.func @bitwise(%x: tensor<?x1xui8, #npu.dims<b>>, %y: tensor<?xui8, #npu.dims<s>>) {
  %and = npu.bitwise_and %x, %y : tensor<*xui8>
  // CHECK: %and = npu.bitwise_and %x, %y : tensor<?x?xui8, #npu.dims<b, s>>
  %or = npu.bitwise_or %x, %y : tensor<*xui8>
  // CHECK: %or = npu.bitwise_or %x, %y : tensor<?x?xui8, #npu.dims<b, s>>
  %xor = npu.bitwise_xor %x, %y : tensor<*xui8>
  // CHECK: %xor = npu.bitwise_xor %x, %y : tensor<?x?xui8, #npu.dims<b, s>>
  %not = npu.bitwise_not %x : tensor<*xui8>
  // CHECK: %not = npu.bitwise_not %x : tensor<?x1xui8, #npu.dims<b>>
  %shifted = npu.bit_shift %x, %y {direction = "LEFT"} : tensor<*xui8>
  // CHECK: %shifted = npu.bit_shift %x, %y {direction = "LEFT"} : tensor<?x?xui8, #npu.dims<b, s>>
  func.return
}
