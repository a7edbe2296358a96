"builtin.module"() ({
  "func.func"() <{sym_name = "gather_block_quantized", function_type = (tensor<3xi64>) -> tensor<3x32xf32>}> ({
  ^bb0(%indices: tensor<3xi64>):
    %data = "npu.constant"() <{value = #npu.dense<[[248, 239, 138, 144, 154, 121, 54, 131, 244, 170, 118, 238, 199, 184, 225, 151], [151, 3, 37, 23, 4, 102, 216, 59, 138, 212, 147, 57, 183, 111, 26, 206], [8, 219, 227, 52, 185, 216, 105, 137, 250, 53, 163, 56, 30, 216, 122, 198]] : tensor<3x16xui8>>}> : () -> tensor<3x16xui8>
    %scales = "npu.constant"() <{value = #npu.dense<[[0.2691551, 0.8074806], [0.8600811, 0.34467715], [0.2500849, 0.2840872]] : tensor<3x2xf32>>}> : () -> tensor<3x2xf32>
    %zeros = "npu.constant"() <{value = #npu.dense<[[250], [64], [148]] : tensor<3x1xui8>>}> : () -> tensor<3x1xui8>
    %rows = "npu_ort.gather_block_quantized"(%data, %indices, %scales, %zeros) <{bits = 4 : i64, block_size = 16 : i64, gather_axis = 0 : i64, quantize_axis = -1 : i64}> : (tensor<3x16xui8>, tensor<3xi64>, tensor<3x2xf32>, tensor<3x1xui8>) -> tensor<3x32xf32>
    "func.return"(%rows) : (tensor<3x32xf32>) -> ()
  }) : () -> ()
}) : () -> ()

