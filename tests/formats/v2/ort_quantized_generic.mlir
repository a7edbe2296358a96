"builtin.module"() ({
  "func.func"() <{sym_name = "quantize", function_type = (tensor<2x2xf32>) -> tensor<2x2xi16>}> ({
  ^bb0(%0: tensor<2x2xf32>):
    %1 = "npu.constant"() <{value = #npu.dense<[0.0045071626, 0.004786549] : tensor<2xf32>>}> : () -> tensor<2xf32>
    %2 = "npu.constant"() <{value = #npu.dense<[2458, -1736] : tensor<2xi16>>}> : () -> tensor<2xi16>
    %3 = "npu_ort.quantize_linear"(%0, %1, %2) <{axis = 0 : i64}> : (tensor<2x2xf32>, tensor<2xf32>, tensor<2xi16>) -> tensor<2x2xi16>
    "func.return"(%3) : (tensor<2x2xi16>) -> ()
  }) : () -> ()
  "func.func"() <{sym_name = "dequantize", function_type = (tensor<2x2xui16>) -> tensor<2x2xf32>}> ({
  ^bb0(%0: tensor<2x2xui16>):
    %1 = "npu.constant"() <{value = #npu.dense<[0.4462091, 0.47386837] : tensor<2xf32>>}> : () -> tensor<2xf32>
    %2 = "npu.constant"() <{value = #npu.dense<[54891, 17145] : tensor<2xui16>>}> : () -> tensor<2xui16>
    %3 = "npu_ort.dequantize_linear"(%0, %1, %2) <{axis = 0 : i64}> : (tensor<2x2xui16>, tensor<2xf32>, tensor<2xui16>) -> tensor<2x2xf32>
    "func.return"(%3) : (tensor<2x2xf32>) -> ()
  }) : () -> ()
  "func.func"() <{sym_name = "add", function_type = (tensor<1x4x2xui8>) -> tensor<1x4x2xui8>}> ({
  ^bb0(%0: tensor<1x4x2xui8>):
    %1 = "npu.constant"() <{value = #npu.dense<0.0517 : tensor<f32>>}> : () -> tensor<f32>
    %2 = "npu.constant"() <{value = #npu.dense<131 : tensor<ui8>>}> : () -> tensor<ui8>
    %3 = "npu.constant"() <{value = #npu.dense<7 : tensor<ui8>>}> : () -> tensor<ui8>
    %4 = "npu.constant"() <{value = #npu.dense<0.01 : tensor<f32>>}> : () -> tensor<f32>
    %5 = "npu.constant"() <{value = #npu.dense<3 : tensor<ui8>>}> : () -> tensor<ui8>
    %6 = "npu.constant"() <{value = #npu.dense<0.07 : tensor<f32>>}> : () -> tensor<f32>
    %7 = "npu.constant"() <{value = #npu.dense<120 : tensor<ui8>>}> : () -> tensor<ui8>
    %8 = "npu_ort.qlinear_add"(%0, %1, %2, %3, %4, %5, %6, %7) : (tensor<1x4x2xui8>, tensor<f32>, tensor<ui8>, tensor<ui8>, tensor<f32>, tensor<ui8>, tensor<f32>, tensor<ui8>) -> tensor<1x4x2xui8>
    "func.return"(%8) : (tensor<1x4x2xui8>) -> ()
  }) : () -> ()
  "func.func"() <{sym_name = "mul", function_type = (tensor<1x4x2xui8>) -> tensor<1x4x2xui8>}> ({
  ^bb0(%0: tensor<1x4x2xui8>):
    %1 = "npu.constant"() <{value = #npu.dense<0.0517 : tensor<f32>>}> : () -> tensor<f32>
    %2 = "npu.constant"() <{value = #npu.dense<131 : tensor<ui8>>}> : () -> tensor<ui8>
    %3 = "npu.constant"() <{value = #npu.dense<70 : tensor<ui8>>}> : () -> tensor<ui8>
    %4 = "npu.constant"() <{value = #npu.dense<0.01 : tensor<f32>>}> : () -> tensor<f32>
    %5 = "npu.constant"() <{value = #npu.dense<3 : tensor<ui8>>}> : () -> tensor<ui8>
    %6 = "npu.constant"() <{value = #npu.dense<0.07 : tensor<f32>>}> : () -> tensor<f32>
    %7 = "npu.constant"() <{value = #npu.dense<120 : tensor<ui8>>}> : () -> tensor<ui8>
    %8 = "npu_ort.qlinear_mul"(%0, %1, %2, %3, %4, %5, %6, %7) : (tensor<1x4x2xui8>, tensor<f32>, tensor<ui8>, tensor<ui8>, tensor<f32>, tensor<ui8>, tensor<f32>, tensor<ui8>) -> tensor<1x4x2xui8>
    "func.return"(%8) : (tensor<1x4x2xui8>) -> ()
  }) : () -> ()
  "func.func"() <{sym_name = "sigmoid", function_type = (tensor<1x4x2xui8>) -> tensor<1x4x2xui8>}> ({
  ^bb0(%0: tensor<1x4x2xui8>):
    %1 = "npu.constant"() <{value = #npu.dense<0.0517 : tensor<f32>>}> : () -> tensor<f32>
    %2 = "npu.constant"() <{value = #npu.dense<131 : tensor<ui8>>}> : () -> tensor<ui8>
    %3 = "npu.constant"() <{value = #npu.dense<0.0371 : tensor<f32>>}> : () -> tensor<f32>
    %4 = "npu.constant"() <{value = #npu.dense<119 : tensor<ui8>>}> : () -> tensor<ui8>
    %5 = "npu_ort.qlinear_sigmoid"(%0, %1, %2, %3, %4) : (tensor<1x4x2xui8>, tensor<f32>, tensor<ui8>, tensor<f32>, tensor<ui8>) -> tensor<1x4x2xui8>
    "func.return"(%5) : (tensor<1x4x2xui8>) -> ()
  }) : () -> ()
  "func.func"() <{sym_name = "leaky_relu", function_type = (tensor<1x4x2xui8>) -> tensor<1x4x2xui8>}> ({
  ^bb0(%0: tensor<1x4x2xui8>):
    %1 = "npu.constant"() <{value = #npu.dense<0.0517 : tensor<f32>>}> : () -> tensor<f32>
    %2 = "npu.constant"() <{value = #npu.dense<131 : tensor<ui8>>}> : () -> tensor<ui8>
    %3 = "npu.constant"() <{value = #npu.dense<0.0371 : tensor<f32>>}> : () -> tensor<f32>
    %4 = "npu.constant"() <{value = #npu.dense<119 : tensor<ui8>>}> : () -> tensor<ui8>
    %5 = "npu_ort.qlinear_leaky_relu"(%0, %1, %2, %3, %4) <{alpha = 2.500000e-01 : f32}> : (tensor<1x4x2xui8>, tensor<f32>, tensor<ui8>, tensor<f32>, tensor<ui8>) -> tensor<1x4x2xui8>
    "func.return"(%5) : (tensor<1x4x2xui8>) -> ()
  }) : () -> ()
  "func.func"() <{sym_name = "softmax", function_type = (tensor<1x4x2xui8>) -> tensor<1x4x2xui8>}> ({
  ^bb0(%0: tensor<1x4x2xui8>):
    %1 = "npu.constant"() <{value = #npu.dense<0.01 : tensor<f32>>}> : () -> tensor<f32>
    %2 = "npu.constant"() <{value = #npu.dense<0 : tensor<ui8>>}> : () -> tensor<ui8>
    %3 = "npu.constant"() <{value = #npu.dense<0.00390625 : tensor<f32>>}> : () -> tensor<f32>
    %4 = "npu.constant"() <{value = #npu.dense<0 : tensor<ui8>>}> : () -> tensor<ui8>
    %5 = "npu_ort.qlinear_softmax"(%0, %1, %2, %3, %4) <{axis = 1 : i64, opset = 11 : i64}> : (tensor<1x4x2xui8>, tensor<f32>, tensor<ui8>, tensor<f32>, tensor<ui8>) -> tensor<1x4x2xui8>
    "func.return"(%5) : (tensor<1x4x2xui8>) -> ()
  }) : () -> ()
  "func.func"() <{sym_name = "average_pool", function_type = (tensor<1x4x2xui8>) -> tensor<1x2x2xui8>}> ({
  ^bb0(%0: tensor<1x4x2xui8>):
    %1 = "npu.constant"() <{value = #npu.dense<0.0517 : tensor<f32>>}> : () -> tensor<f32>
    %2 = "npu.constant"() <{value = #npu.dense<131 : tensor<ui8>>}> : () -> tensor<ui8>
    %3 = "npu.constant"() <{value = #npu.dense<0.0371 : tensor<f32>>}> : () -> tensor<f32>
    %4 = "npu.constant"() <{value = #npu.dense<119 : tensor<ui8>>}> : () -> tensor<ui8>
    %5 = "npu_ort.qlinear_average_pool"(%0, %1, %2, %3, %4) <{channels_last = true, auto_pad = "NOTSET", ceil_mode = true, count_include_pad = true, kernel_shape = [3 : i64], pads = [1 : i64, 0 : i64], strides = [2 : i64]}> : (tensor<1x4x2xui8>, tensor<f32>, tensor<ui8>, tensor<f32>, tensor<ui8>) -> tensor<1x2x2xui8>
    "func.return"(%5) : (tensor<1x2x2xui8>) -> ()
  }) : () -> ()
  "func.func"() <{sym_name = "global_average_pool", function_type = (tensor<1x4x2xui8>) -> tensor<1x1x2xui8>}> ({
  ^bb0(%0: tensor<1x4x2xui8>):
    %1 = "npu.constant"() <{value = #npu.dense<0.0517 : tensor<f32>>}> : () -> tensor<f32>
    %2 = "npu.constant"() <{value = #npu.dense<131 : tensor<ui8>>}> : () -> tensor<ui8>
    %3 = "npu.constant"() <{value = #npu.dense<0.0371 : tensor<f32>>}> : () -> tensor<f32>
    %4 = "npu.constant"() <{value = #npu.dense<119 : tensor<ui8>>}> : () -> tensor<ui8>
    %5 = "npu_ort.qlinear_global_average_pool"(%0, %1, %2, %3, %4) <{channels_last = true}> : (tensor<1x4x2xui8>, tensor<f32>, tensor<ui8>, tensor<f32>, tensor<ui8>) -> tensor<1x1x2xui8>
    "func.return"(%5) : (tensor<1x1x2xui8>) -> ()
  }) : () -> ()
  "func.func"() <{sym_name = "concat", function_type = (tensor<1x4x2xui8>) -> tensor<1x5x2xui8>}> ({
  ^bb0(%0: tensor<1x4x2xui8>):
    %1 = "npu.constant"() <{value = #npu.dense<0.07 : tensor<f32>>}> : () -> tensor<f32>
    %2 = "npu.constant"() <{value = #npu.dense<9 : tensor<ui8>>}> : () -> tensor<ui8>
    %3 = "npu.constant"() <{value = #npu.dense<0.03 : tensor<f32>>}> : () -> tensor<f32>
    %4 = "npu.constant"() <{value = #npu.dense<1 : tensor<ui8>>}> : () -> tensor<ui8>
    %5 = "npu.constant"() <{value = #npu.dense<[[[204, 68]]] : tensor<1x1x2xui8>>}> : () -> tensor<1x1x2xui8>
    %6 = "npu.constant"() <{value = #npu.dense<0.07 : tensor<f32>>}> : () -> tensor<f32>
    %7 = "npu.constant"() <{value = #npu.dense<9 : tensor<ui8>>}> : () -> tensor<ui8>
    %8 = "npu_ort.qlinear_concat"(%1, %2, %0, %3, %4, %5, %6, %7) <{axis = 1 : i64}> : (tensor<f32>, tensor<ui8>, tensor<1x4x2xui8>, tensor<f32>, tensor<ui8>, tensor<1x1x2xui8>, tensor<f32>, tensor<ui8>) -> tensor<1x5x2xui8>
    "func.return"(%8) : (tensor<1x5x2xui8>) -> ()
  }) : () -> ()
  "func.func"() <{sym_name = "gemm", function_type = (tensor<4x2xui8>) -> tensor<2x2xui8>}> ({
  ^bb0(%0: tensor<4x2xui8>):
    %1 = "npu.constant"() <{value = #npu.dense<0.02 : tensor<f32>>}> : () -> tensor<f32>
    %2 = "npu.constant"() <{value = #npu.dense<100 : tensor<ui8>>}> : () -> tensor<ui8>
    %3 = "npu.constant"() <{value = #npu.dense<[[213, 132, 127, 166], [13, 84, 87, 242]] : tensor<2x4xui8>>}> : () -> tensor<2x4xui8>
    %4 = "npu.constant"() <{value = #npu.dense<0.01 : tensor<f32>>}> : () -> tensor<f32>
    %5 = "npu.constant"() <{value = #npu.dense<120 : tensor<ui8>>}> : () -> tensor<ui8>
    %6 = "npu.constant"() <{value = #npu.dense<[5, -900] : tensor<2xi32>>}> : () -> tensor<2xi32>
    %7 = "npu.constant"() <{value = #npu.dense<0.03 : tensor<f32>>}> : () -> tensor<f32>
    %8 = "npu.constant"() <{value = #npu.dense<128 : tensor<ui8>>}> : () -> tensor<ui8>
    %9 = "npu_ort.qgemm"(%0, %1, %2, %3, %4, %5, %6, %7, %8) <{alpha = 5.000000e-01 : f32, transA = true, transB = true}> : (tensor<4x2xui8>, tensor<f32>, tensor<ui8>, tensor<2x4xui8>, tensor<f32>, tensor<ui8>, tensor<2xi32>, tensor<f32>, tensor<ui8>) -> tensor<2x2xui8>
    "func.return"(%9) : (tensor<2x2xui8>) -> ()
  }) : () -> ()
  "func.func"() <{sym_name = "nbits", function_type = (tensor<1x20xf32>) -> tensor<1x2xf32>}> ({
  ^bb0(%0: tensor<1x20xf32>):
    %1 = "npu.constant"() <{value = #npu.dense<[[[54, 150, 165, 150, 18, 119, 255, 92], [25, 64, 139, 240, 148, 50, 247, 149]], [[44, 230, 29, 53, 244, 153, 169, 183], [122, 14, 71, 183, 162, 152, 96, 3]]] : tensor<2x2x8xui8>>}> : () -> tensor<2x2x8xui8>
    %2 = "npu.constant"() <{value = #npu.dense<[[0.887976, 0.8820654], [0.535366, 0.7167403]] : tensor<2x2xf32>>}> : () -> tensor<2x2xf32>
    %3 = "npu.constant"() <{value = #npu.dense<[[1.775952, 1.7641308], [1.070732, 1.4334806]] : tensor<2x2xf32>>}> : () -> tensor<2x2xf32>
    %4 = "npu.constant"() <{value = #npu.dense<[0, 1, 0, 1, 0, 1, 0, 1, 0, 1, 0, 1, 0, 1, 0, 1, 0, 1, 0, 1] : tensor<20xi32>>}> : () -> tensor<20xi32>
    %5 = "npu.constant"() <{value = #npu.dense<[0.4462091, 0.47386837] : tensor<2xf32>>}> : () -> tensor<2xf32>
    %6 = "npu_ort.mat_mul_nbits"(%0, %1, %2, %3, %4, %5) <{K = 20 : i64, N = 2 : i64, accuracy_level = 1 : i64, bits = 4 : i64, block_size = 16 : i64, weight_prepacked = 0 : i64}> : (tensor<1x20xf32>, tensor<2x2x8xui8>, tensor<2x2xf32>, tensor<2x2xf32>, tensor<20xi32>, tensor<2xf32>) -> tensor<1x2xf32>
    "func.return"(%6) : (tensor<1x2xf32>) -> ()
  }) : () -> ()
}) : () -> ()

