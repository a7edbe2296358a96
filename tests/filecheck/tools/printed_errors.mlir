// A file that expects nothing has each error printed in place of its module, as in xdsl-opt.
// RUN: npu-opt %s --split-input-file --verify-diagnostics --parsing-diagnostics | filecheck %s
// RUN: not npu-opt %s --split-input-file --verify-diagnostics 2>&1 | filecheck %s --check-prefix=SYNTAX
// RUN: not npu-opt %s --split-input-file --parsing-diagnostics 2>&1 | filecheck %s --check-prefix=RULE

// CHECK: printed_errors.mlir:9:3: error: npu.pack: takes at least 1 operand, not 0
// RULE: printed_errors.mlir:9:3: error: npu.pack: takes at least 1 operand, not 0
func.func @breaks_a_rule() {
  %r = npu.pack : tensor<*xf32>
  func.return
}

// -----

// CHECK: error: %missing is not defined above this op
// SYNTAX: error: %missing is not defined above this op
%r = npu.neg %missing : tensor<*xf32>

// -----

// CHECK: func.func @valid
func.func @valid() {
  func.return
}
