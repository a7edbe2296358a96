// RUN: NPU_ROUNDTRIP | filecheck %s
// RUN: xdsl-opt %s --split-input-file | xdsl-opt --split-input-file | filecheck %s

// CHECK-LABEL: @operand_types
func.func @operand_types(%x: tensor<2xf32>, %high: tensor<f32>, %when: tensor<i1>) {
  // CHECK-NEXT: %start = npu.start_of_sequence : !npu.token
  %start = npu.start_of_sequence : () -> !npu.token
  // CHECK-NEXT: %a = npu.add %x, %x : tensor<2xf32>
  %a = npu.add %x, %x : (tensor<2xf32>, tensor<2xf32>) -> tensor<2xf32>
  // CHECK-NEXT: %b = npu.cast %a : tensor<2xf16>
  %b = npu.cast %a : tensor<2xf32> to tensor<2xf16>
  // CHECK-NEXT: %c = npu.neg %b : tensor<2xf16>
  %c = npu.neg %b : tensor<2xf16> -> tensor<2xf16>
  // CHECK-NEXT: %d = npu.clip %x, none, %high after(%start) : tensor<2xf32>
  %d = npu.clip %x, none, %high after(%start) : (tensor<2xf32>, tensor<f32>) -> tensor<2xf32>
  // CHECK-NEXT: %e = npu.neg %x after(%start) : tensor<2xf32>
  %e = npu.neg %x after(%start) : (tensor<2xf32>, !npu.token) -> tensor<2xf32>
  // CHECK-NEXT: %f, %g = npu.unpack %x : tensor<f32>, tensor<f32>
  %f, %g = npu.unpack %x : (tensor<2xf32>) -> (tensor<f32>, tensor<f32>)
  // CHECK-NEXT: %h = npu.if %when : tensor<2xf32> {
  %h = npu.if %when : (tensor<i1>) -> tensor<2xf32> {
    // CHECK-NEXT: npu.yield %x{{$}}
    npu.yield %x : tensor<2xf32>
  }, {
    npu.yield %a : (tensor<2xf32>) -> ()
  }
  func.return
}

// -----

// CHECK-LABEL: @properties_and_attributes
func.func @properties_and_attributes(%x: tensor<2xf32>) {
  // CHECK-NEXT: %a = npu.pack %x, %x {axis = 1} : tensor<2x2xf32>
  %a = npu.pack %x, %x <{axis = 1 : i64}> : tensor<2x2xf32>
  // CHECK-NEXT: %b = npu.pack %x, %x {axis = 1, tag = "mine", keep} : tensor<2x2xf32>
  %b = npu.pack %x, %x <{axis = 1}> {tag = "mine", keep} : tensor<2x2xf32>
  // CHECK-NEXT: %c = npu.pack %x, %x {axis = 1, tag = "mine"} : tensor<2x2xf32>
  %c = "npu.pack"(%x, %x) {tag = "mine", axis = 1} : (tensor<2xf32>, tensor<2xf32>) -> tensor<2x2xf32>
  // A name that would be taken for a mistaken property is printed apart from the properties.
  // CHECK-NEXT: %d = npu.pack %x, %x <{axis = 1}> {axes = "mine"} : tensor<2x2xf32>
  %d = "npu.pack"(%x, %x) <{axis = 1}> {axes = "mine"} : (tensor<2xf32>, tensor<2xf32>) -> tensor<2x2xf32>
  // CHECK-NEXT: %e = npu.neg %x <{}> {mode = "fast"} : tensor<2xf32>
  %e = "npu.neg"(%x) {mode = "fast"} : (tensor<2xf32>) -> tensor<2xf32>
  // CHECK-NEXT: %f = npu.constant dense<1> <{}> {axis = "mine"} : tensor<i8>
  %f = "npu.constant"() <{value = #npu.dense<1 : tensor<i8>>}> {axis = "mine"} : () -> tensor<i8>
  func.return
}

// -----

// CHECK-LABEL: @builtin_dense
func.func @builtin_dense(%sizes: tensor<1xi64>) {
  // CHECK-NEXT: %a = npu.constant dense<2.0> : tensor<2x3xf32>
  %a = "npu.constant"() <{value = dense<2.0> : tensor<2x3xf32>}> : () -> tensor<2x3xf32>
  // CHECK-NEXT: %b = npu.constant dense<[true, false]> : tensor<2xi1>
  %b = "npu.constant"() {value = dense<[true, false]> : tensor<2xi1>} : () -> tensor<2xi1>
  // CHECK-NEXT: %c = npu.constant dense<[-1.5, 3.0]> : tensor<2xbf16>
  %c = npu.constant <{value = dense<[-1.5, 3.0]> : tensor<2xbf16>}> : tensor<2xbf16>
  // CHECK-NEXT: %d = npu.constant dense<[255, 0]> : tensor<2xui8>
  %d = "npu.constant"() <{value = dense<[255, 0]> : tensor<2xui8>}> : () -> tensor<2xui8>
  // CHECK-NEXT: %e = npu.constant_of_shape %sizes {value = #npu.dense<[-7] : tensor<1xi16>>} : tensor<?xi16>
  %e = npu.constant_of_shape %sizes {value = dense<-7> : tensor<1xi16>} : tensor<?xi16>
  func.return
}
