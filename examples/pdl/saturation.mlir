// Equality saturation on npu ops, under stock xdsl-opt. Neither rule shrinks `b * a + a * c` alone, and
// one that commutes would never stop in a greedy driver. Together they find `a * (b + c)`.

// RUN: xdsl-opt %s -p 'convert-pdl-to-pdl-interp,convert-pdl-interp-to-eqsat-pdl-interp,eqsat-create-eclasses,apply-eqsat-pdl-interp,eqsat-add-costs{default=1},eqsat-extract' | filecheck %s

// CHECK-LABEL: func.func @main
// CHECK-NEXT:    %[[SUM:.*]] = npu.add %b, %c : tensor<4xi32>
// CHECK-NEXT:    %[[OUT:.*]] = npu.mul %a, %[[SUM]] : tensor<4xi32>
// CHECK-NEXT:    func.return %[[OUT]]
func.func @main(%a: tensor<4xi32>, %b: tensor<4xi32>, %c: tensor<4xi32>) -> tensor<4xi32> {
  %ba = npu.mul %b, %a : tensor<4xi32>
  %ac = npu.mul %a, %c : tensor<4xi32>
  %out = npu.add %ba, %ac : tensor<4xi32>
  func.return %out : tensor<4xi32>
}

// x * y = y * x
pdl.pattern @commute : benefit(1) {
  %type = pdl.type
  %x = pdl.operand
  %y = pdl.operand
  %root = pdl.operation "npu.mul" (%x, %y : !pdl.value, !pdl.value) -> (%type : !pdl.type)
  pdl.rewrite %root {
    %new = pdl.operation "npu.mul" (%y, %x : !pdl.value, !pdl.value) -> (%type : !pdl.type)
    pdl.replace %root with %new
  }
}

// x * y + x * z = x * (y + z), which is exact for integers. One type for all rules out broadcasting.
pdl.pattern @factor : benefit(1) {
  %type = pdl.type : tensor<4xi32>
  %x = pdl.operand : %type
  %y = pdl.operand : %type
  %z = pdl.operand : %type
  %left = pdl.operation "npu.mul" (%x, %y : !pdl.value, !pdl.value) -> (%type : !pdl.type)
  %right = pdl.operation "npu.mul" (%x, %z : !pdl.value, !pdl.value) -> (%type : !pdl.type)
  %xy = pdl.result 0 of %left
  %xz = pdl.result 0 of %right
  %root = pdl.operation "npu.add" (%xy, %xz : !pdl.value, !pdl.value) -> (%type : !pdl.type)
  pdl.rewrite %root {
    %add = pdl.operation "npu.add" (%y, %z : !pdl.value, !pdl.value) -> (%type : !pdl.type)
    %sum = pdl.result 0 of %add
    %new = pdl.operation "npu.mul" (%x, %sum : !pdl.value, !pdl.value) -> (%type : !pdl.type)
    pdl.replace %root with %new
  }
}
