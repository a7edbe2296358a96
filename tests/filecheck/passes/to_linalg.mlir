// RUN: npu-opt %s --split-input-file --allow-unregistered-dialect -p npu-to-linalg -o %t.mlir
// RUN: filecheck %s --input-file %t.mlir && not grep "npu\." %t.mlir
// RUN: xdsl-opt %s --split-input-file --allow-unregistered-dialect -p npu-to-linalg,npu-to-linalg | filecheck %s

// Sizes of one name share a value, and the result's type is inferred first.
// CHECK-LABEL: @broadcast(%x: tensor<?x4xf32>, %y: tensor<?x1xf32>) -> tensor<?x4xf32> {
// CHECK-NEXT: %[[ZERO:.*]] = arith.constant 0 : index
// CHECK-NEXT: %[[N:.*]] = tensor.dim %x, %[[ZERO]]
// CHECK-NEXT: %[[EMPTY:.*]] = tensor.empty(%[[N]]) : tensor<?x4xf32>
// CHECK-NEXT: linalg.generic {{.*}}(d0, d1) -> (d0, 0){{.*}} ins(%x, %y : {{.*}}) outs(%[[EMPTY]] :
// CHECK: arith.addf
func.func @broadcast(%x: tensor<?x4xf32, #npu.dims<n>> {npu.name = "x"}, %y: tensor<?x1xf32, #npu.dims<n>>) -> tensor<*xf32> {
  %sum = npu.add %x, %y {npu.scope = "layer"} : tensor<*xf32>
  func.return %sum : tensor<*xf32>
}

// Either size may turn out to be 1.
// CHECK-LABEL: @either_stretches
// CHECK: arith.select
// CHECK: linalg.index 0
// CHECK: tensor.extract %x
// CHECK: tensor.extract %y
func.func @either_stretches(%x: tensor<?xf32>, %y: tensor<?xf32>) -> tensor<?xf32> {
  %product = npu.mul %x, %y : tensor<?xf32>
  func.return %product : tensor<?xf32>
}

// CHECK-LABEL: @named_ops
// CHECK: %[[TURNED:.*]] = linalg.transpose ins(%w:tensor<3x4xf32>) {{.*}} permutation = [1, 0]
// CHECK: %[[ZEROS:.*]] = linalg.fill
// CHECK: %[[PRODUCT:.*]] = linalg.matmul ins(%x, %[[TURNED]] : {{.*}}) outs(%[[ZEROS]] : tensor<?x3xf32>)
// CHECK: %[[SUMS:.*]] = linalg.reduce ins(%[[PRODUCT]]:{{.*}} dimensions = [0]
// CHECK: arith.addf
// CHECK: linalg.broadcast ins(%[[SUMS]]:tensor<3xf32>) {{.*}} dimensions = [0]
func.func @named_ops(%x: tensor<?x4xf32>, %w: tensor<3x4xf32>) -> tensor<2x3xf32> {
  %product = npu.gemm %x, %w {transB = true} : tensor<?x3xf32>
  %axes = npu.constant dense<[0]> : tensor<1xi64>
  %sums = npu.reduce_sum %product, %axes {keepdims = false} : tensor<3xf32>
  %shape = npu.constant dense<[2, 3]> : tensor<2xi64>
  %y = npu.expand %sums, %shape : tensor<2x3xf32>
  func.return %y : tensor<2x3xf32>
}

// The shape is never made as a tensor.
// CHECK-LABEL: @reshape
// CHECK-NOT: tensor.from_elements
// CHECK: tensor.expand_shape %x {{.*}} into tensor<?x2x3xf32>
func.func @reshape(%x: tensor<?x6xf32>) -> tensor<*xf32> {
  %rows = npu.shape %x {end = 1} : tensor<1xi64>
  %rest = npu.constant dense<[2, 3]> : tensor<2xi64>
  %shape = npu.concat %rows, %rest {axis = 0} : tensor<3xi64>
  %y = npu.reshape %x, %shape : tensor<*xf32>
  func.return %y : tensor<*xf32>
}

// xDSL would read these floats back as other numbers, so they are given as their bits.
// CHECK-LABEL: @hard_floats
// CHECK-NEXT: arith.constant dense<[-8388608, 1234613304]> : tensor<2xi32>
// CHECK: arith.bitcast %{{.*}} : i32 to f32
func.func @hard_floats() -> tensor<2xf32> {
  %c = npu.constant dense<[0xFF800000, 1234567.0]> : tensor<2xf32>
  func.return %c : tensor<2xf32>
}

// CHECK-LABEL: @tokens(%x: tensor<2xf32>, %ready: i1) -> (tensor<2xf32>, i1) {
// CHECK: arith.negf
// CHECK: arith.constant true
func.func @tokens(%x: tensor<2xf32>, %ready: !npu.token) -> (tensor<2xf32>, !npu.token) {
  %start = npu.start_of_sequence : !npu.token
  %y = npu.neg %x after(%start, %ready) : tensor<2xf32>
  %done = npu.after_all %y : !npu.token
  func.return %y, %done : tensor<2xf32>, !npu.token
}

// -----

// CHECK-LABEL: @unsigned(%x: tensor<?xi8>) -> tensor<?xi8> {
// CHECK-NOT: unrealized_conversion_cast
// CHECK: arith.divui
// CHECK-NOT: unrealized_conversion_cast
// CHECK: func.return
func.func @unsigned(%x: tensor<?xui8>) -> tensor<?xui8> {
  %y = npu.div %x, %x : tensor<?xui8>
  func.return %y : tensor<?xui8>
}

// -----

// CHECK-LABEL: @outside(tensor<2xui8>)
// CHECK-LABEL: @sign_is_needed(%x: tensor<2xui8>) {
// CHECK: builtin.unrealized_conversion_cast %x : tensor<2xui8> to tensor<2xi8>
// CHECK: builtin.unrealized_conversion_cast %{{.*}} : tensor<2xi8> to tensor<2xui8>
func.func private @outside(tensor<2xui8>)
func.func @sign_is_needed(%x: tensor<2xui8>) {
  %y = npu.mul %x, %x : tensor<2xui8>
  func.call @outside(%y) : (tensor<2xui8>) -> ()
  func.return
}

// -----

// CHECK-LABEL: @callee(%x: tensor<?xf32>) -> tensor<?xf32> {
func.func private @callee(%x: tensor<?xf32, #npu.dims<k>>) -> tensor<?xf32, #npu.dims<k>> {
  %y = npu.exp %x : tensor<?xf32, #npu.dims<k>>
  func.return %y : tensor<?xf32, #npu.dims<k>>
}

// A size computed in one branch isn't used in the other.
// CHECK-LABEL: @among_other_dialects
// CHECK-NEXT: %called = func.call @callee(%x) : (tensor<?xf32>) -> tensor<?xf32>
// CHECK-NEXT: %r = scf.if %c -> (tensor<?xf32>) {
// CHECK: tensor.dim %x
// CHECK: math.absf
// CHECK: } else {
// CHECK: tensor.dim %x
// CHECK: arith.negf
// CHECK: %same = tensor.cast %r : tensor<?xf32> to tensor<?xf32>
// CHECK-NEXT: "other.use"(%same) {kept = 1 : i64} : (tensor<?xf32>) -> ()
func.func @among_other_dialects(%x: tensor<?xf32, #npu.dims<k>>, %c: i1) {
  %called = func.call @callee(%x) : (tensor<?xf32, #npu.dims<k>>) -> tensor<?xf32, #npu.dims<k>>
  %r = scf.if %c -> (tensor<?xf32>) {
    %a = npu.abs %called : tensor<?xf32>
    scf.yield %a : tensor<?xf32>
  } else {
    %b = npu.neg %x : tensor<?xf32>
    scf.yield %b : tensor<?xf32>
  }
  %same = tensor.cast %r : tensor<?xf32> to tensor<?xf32>
  "other.use"(%same) {kept = 1} : (tensor<?xf32>) -> ()
  func.return
}
