// RUN: npu-opt %s --split-input-file --verify-diagnostics -p 'npu-check-device{device=ascend910b}' | filecheck %s

func.func @narrow_results(%x: tensor<4xbf16>) {
  // expected-error @+1 {{npu.add: must compute in f32 on ascend910b, not in bf16, like 1 later op; npu-auto-cast}}
  %a = npu.add %x, %x : tensor<4xbf16>
  %b = npu.log %a : tensor<4xbf16>
  func.return
}

// -----

func.func @narrow_operand(%x: tensor<4xbf16>) {
  // expected-error @+1 {{npu.arg_max: must compute in f32 on ascend910b, not in bf16;}}
  %a = npu.arg_max %x : tensor<1xi64>
  func.return
}

// -----

func.func private @in_a_region(%x: tensor<4xf16>, %flag: tensor<i1>) {
  %r = npu.if %flag : tensor<4xf16> {
    npu.yield %x
  } {
    // expected-error @+1 {{npu.neg: must compute in f32 on ascend910b, not in f16;}}
    %a = npu.neg %x : tensor<4xf16>
    npu.yield %a
  }
  func.return
}

// -----

// CHECK-LABEL: @not_listed
// CHECK-NEXT: %a = npu.div %x, %x : tensor<4xf16>
// CHECK-NEXT: %b = arith.addf %a, %a : tensor<4xf16>
func.func @not_listed(%x: tensor<4xf16>) {
  %a = npu.div %x, %x : tensor<4xf16>
  %b = arith.addf %a, %a : tensor<4xf16>
  func.return
}
