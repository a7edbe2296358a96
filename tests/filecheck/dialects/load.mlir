// RUN: NPU_ROUNDTRIP | filecheck %s

// CHECK-LABEL: @symbols_of_arguments
// CHECK-NEXT: %tile = npu.load %x {layout = #npu.layout<axes = [0, 1], repeats = [m, n], strides = [2 * n, 1], vectorized = [0, 1]>} : tensor<?x?xf16, #npu.dims<m, n>>
func.func @symbols_of_arguments(%x: tensor<?xf16>, %like: tensor<?x?xf16, #npu.dims<m, n>>) {
  %tile = npu.load %x {layout = #npu.layout<axes = [0, 1], repeats = [m, n], strides = [2 * n, 1], vectorized = [0, 1]>}
      : tensor<?x?xf16, #npu.dims<m, n>>
  func.return
}

// CHECK-LABEL: @spellings
func.func @spellings(%x: tensor<4x6xf32>, %any: tensor<*xi1>) {
  %t = npu.start_of_sequence : !npu.token
  // CHECK: #npu.layout<axes = [7, -2], repeats = [4, 3], strides = [-6, 2], vectorized = [-2], offset = 19>} after(%t)
  %a = npu.load %x {layout = #npu.layout<offset = 19, axes = [7, -2], repeats = [4, 3], strides = [-6, 2], vectorized = [-2]>} after(%t) : tensor<4x3xf32>
  // CHECK-NEXT: #npu.layout<axes = [], repeats = [], strides = [], vectorized = []>} : tensor<i1>
  %scalar = npu.load %any {layout = #npu.layout<axes = [], repeats = [], strides = [], vectorized = [], offset = 0>} : tensor<i1>
  // An empty load reads nothing, so it can't be out of bounds.
  // CHECK-NEXT: repeats = [0, 99]
  %empty = npu.load %x {layout = #npu.layout<axes = [0, 1], repeats = [0, 99], strides = [1, 1], vectorized = []>} : tensor<0x99xf32>
  func.return
}

// CHECK-LABEL: @symbol_of_an_operand
// CHECK: npu.load %x, %found {layout = #npu.layout<axes = [0], repeats = ["hits found"], strides = [1], vectorized = [0]>} :
// CHECK-NEXT: npu.load %x, %x {layout = {{.*}}, symbols = #npu.symbols<k = operand 1 axis 0>} :
func.func @symbol_of_an_operand(%x: tensor<?xf32>) {
  %found = npu.identity %x : tensor<?xf32, #npu.dims<"hits found">>
  %a = npu.load %x, %found {layout = #npu.layout<axes = [0], repeats = ["hits found"], strides = [1], vectorized = [0]>} : tensor<?xf32>
  %b = npu.load %x, %x {layout = #npu.layout<axes = [0], repeats = [k], strides = [1], vectorized = [0]>, symbols = #npu.symbols<k = operand 1 axis 0>} : tensor<?xf32>
  func.return
}
