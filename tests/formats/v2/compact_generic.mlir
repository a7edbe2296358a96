"builtin.module"() ({
  "func.func"() <{sym_name = "blocked", function_type = (tensor<1x4xf32>) -> tensor<1x4xf32>}> ({
  ^bb0(%x: tensor<1x4xf32>):
    %scale = "npu.constant"() <{value = #npu.dense<[[0.5, 2.0]] : tensor<1x2xf32>>}> : () -> tensor<1x2xf32>
    %zero = "npu.constant"() <{value = #npu.dense<[[-1, 2]] : tensor<1x2xi4>>}> : () -> tensor<1x2xi4>
    %q = "npu.quantize_linear"(%x, %scale, %zero) <{block_size = 2 : i64}> : (tensor<1x4xf32>, tensor<1x2xf32>, tensor<1x2xi4>) -> tensor<1x4xi4>
    %y = "npu.dequantize_linear"(%q, %scale, %zero) <{block_size = 2 : i64}> : (tensor<1x4xi4>, tensor<1x2xf32>, tensor<1x2xi4>) -> tensor<1x4xf32>
    "func.return"(%y) : (tensor<1x4xf32>) -> ()
  }) : () -> ()
  "func.func"() <{sym_name = "literals", function_type = () -> (tensor<3xi8>, tensor<5xui8>, tensor<3xf32>)}> ({
    %bytes = "npu.constant"() <{value = #npu.dense<[1, -1, -8] : tensor<3xi4>>}> : () -> tensor<3xi4>
    %splat = "npu.constant"() <{value = #npu.dense<3 : tensor<5xui2>>}> : () -> tensor<5xui2>
    %floats = "npu.constant"() <{value = #npu.dense<[0.5, -6.0, 1.5] : tensor<3xf4E2M1FN>>}> : () -> tensor<3xf4E2M1FN>
    %a = "npu.cast"(%bytes) : (tensor<3xi4>) -> tensor<3xi8>
    %b = "npu.cast"(%splat) : (tensor<5xui2>) -> tensor<5xui8>
    %c = "npu.cast"(%floats) : (tensor<3xf4E2M1FN>) -> tensor<3xf32>
    "func.return"(%a, %b, %c) : (tensor<3xi8>, tensor<5xui8>, tensor<3xf32>) -> ()
  }) : () -> ()
  "func.func"() <{sym_name = "exponent", function_type = (tensor<3xf32>) -> tensor<3xui8>}> ({
  ^bb0(%x: tensor<3xf32>):
    %power = "npu.cast"(%x) <{mode = "floor", saturate = true}> : (tensor<3xf32>) -> tensor<3xf8E8M0FNU>
    %y = "npu.bit_cast"(%power) <{to = 2 : i64}> : (tensor<3xf8E8M0FNU>) -> tensor<3xui8>
    "func.return"(%y) : (tensor<3xui8>) -> ()
  }) : () -> ()
  "func.func"() <{sym_name = "gguf", function_type = (tensor<34xui8>) -> tensor<32xf16>}> ({
  ^bb0(%x: tensor<34xui8>):
    %y = "npu.dequantize_packed"(%x) <{format = "gguf:q8_0", shape = [32 : i64], output_dtype = 10 : i64}> : (tensor<34xui8>) -> tensor<32xf16>
    "func.return"(%y) : (tensor<32xf16>) -> ()
  }) : () -> ()
}) : () -> ()

