// RUN: npu-opt %s --split-input-file --verify-diagnostics --disable-verify -p 'npu-auto-cast{device=ascend910b strict=true}'

func.func @no_route(%x: tensor<4xi32>) -> tensor<4xbf16> {
  // expected-error @+1 {{npu.cast: ascend910b has no cast from i32 to bf16, nor a chain that gives the same values}}
  %a = npu.cast %x : tensor<4xbf16>
  func.return %a : tensor<4xbf16>
}

// -----

func.func @pre_check(%x: tensor<4xf32>) -> tensor<5xf16> {
  // expected-error @+1 {{npu.cast: the result is declared as tensor<5xf16>, which contradicts}}
  %a = npu.cast %x : tensor<5xf16>
  func.return %a : tensor<5xf16>
}
