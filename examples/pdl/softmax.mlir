// A PDL rewrite of npu ops, under stock xdsl-opt: exp(log_softmax(x)) -> softmax(x), along the same axis.

// RUN: xdsl-opt %s -p apply-pdl,dce | filecheck %s
// RUN: xdsl-opt %s -p convert-pdl-to-pdl-interp,apply-pdl-interp,dce | filecheck %s

// CHECK-LABEL: func.func @main
// CHECK-NEXT:    %[[P:.*]] = npu.softmax %x {axis = 0} : tensor<2x3xf32>
// CHECK-NEXT:    func.return %[[P]]
func.func @main(%x: tensor<2x3xf32>) -> tensor<2x3xf32> {
  %logs = npu.log_softmax %x {axis = 0} : tensor<2x3xf32>
  %probabilities = npu.exp %logs : tensor<2x3xf32>
  func.return %probabilities : tensor<2x3xf32>
}

// A control edge is an operand, so this op doesn't match a pattern with one operand, and keeps its order.
// CHECK-LABEL: func.func @ordered
// CHECK:         npu.exp %logs after(%start)
func.func @ordered(%x: tensor<2x3xf32>) -> tensor<2x3xf32> {
  %start = npu.start_of_sequence : !npu.token
  %logs = npu.log_softmax %x {axis = 0} : tensor<2x3xf32>
  %probabilities = npu.exp %logs after(%start) : tensor<2x3xf32>
  func.return %probabilities : tensor<2x3xf32>
}

pdl.pattern @exp_of_log_softmax : benefit(1) {
  %type = pdl.type
  %x = pdl.operand
  %axis = pdl.attribute
  %inner = pdl.operation "npu.log_softmax" (%x : !pdl.value) {"axis" = %axis} -> (%type : !pdl.type)
  %logs = pdl.result 0 of %inner
  %root = pdl.operation "npu.exp" (%logs : !pdl.value) -> (%type : !pdl.type)
  pdl.rewrite %root {
    %new = pdl.operation "npu.softmax" (%x : !pdl.value) {"axis" = %axis} -> (%type : !pdl.type)
    pdl.replace %root with %new
  }
}
