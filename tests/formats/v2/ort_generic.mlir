"builtin.module"() ({
  "func.func"() <{sym_name = "gelu", function_type = (tensor<1x2x4xf32>) -> tensor<1x2x4xf32>}> ({
  ^bb0(%0: tensor<1x2x4xf32>):
    %1 = "npu_ort.gelu"(%0) : (tensor<1x2x4xf32>) -> tensor<1x2x4xf32>
    "func.return"(%1) : (tensor<1x2x4xf32>) -> ()
  }) : () -> ()
  "func.func"() <{sym_name = "bias_gelu", function_type = (tensor<1x2x4xf32>, tensor<4xf32>) -> tensor<1x2x4xf32>}> ({
  ^bb0(%0: tensor<1x2x4xf32>, %1: tensor<4xf32>):
    %2 = "npu_ort.bias_gelu"(%0, %1) : (tensor<1x2x4xf32>, tensor<4xf32>) -> tensor<1x2x4xf32>
    "func.return"(%2) : (tensor<1x2x4xf32>) -> ()
  }) : () -> ()
  "func.func"() <{sym_name = "fast_gelu", function_type = (tensor<1x2x4xf32>, tensor<4xf32>) -> tensor<1x2x4xf32>}> ({
  ^bb0(%0: tensor<1x2x4xf32>, %1: tensor<4xf32>):
    %2 = "npu_ort.fast_gelu"(%0, %1) : (tensor<1x2x4xf32>, tensor<4xf32>) -> tensor<1x2x4xf32>
    "func.return"(%2) : (tensor<1x2x4xf32>) -> ()
  }) : () -> ()
  "func.func"() <{sym_name = "quick_gelu", function_type = (tensor<1x2x4xf32>) -> tensor<1x2x4xf32>}> ({
  ^bb0(%0: tensor<1x2x4xf32>):
    %1 = "npu_ort.quick_gelu"(%0) <{alpha = 1.500000e+00 : f32}> : (tensor<1x2x4xf32>) -> tensor<1x2x4xf32>
    "func.return"(%1) : (tensor<1x2x4xf32>) -> ()
  }) : () -> ()
  "func.func"() <{sym_name = "layer_normalization", function_type = (tensor<1x2x4xf32>, tensor<4xf32>, tensor<4xf32>) -> (tensor<1x2x4xf32>, tensor<1x2x1xf32>, tensor<1x2x1xf32>)}> ({
  ^bb0(%0: tensor<1x2x4xf32>, %1: tensor<4xf32>, %2: tensor<4xf32>):
    %3, %4, %5 = "npu_ort.layer_normalization"(%0, %1, %2) <{axis = 2 : i64, epsilon = 1.000000e-01 : f32, stash_type = 1 : i64}> : (tensor<1x2x4xf32>, tensor<4xf32>, tensor<4xf32>) -> (tensor<1x2x4xf32>, tensor<1x2x1xf32>, tensor<1x2x1xf32>)
    "func.return"(%3, %4, %5) : (tensor<1x2x4xf32>, tensor<1x2x1xf32>, tensor<1x2x1xf32>) -> ()
  }) : () -> ()
  "func.func"() <{sym_name = "simplified_layer_normalization", function_type = (tensor<1x2x4xf32>, tensor<4xf32>) -> (tensor<1x2x4xf32>, tensor<1x2x1xf32>)}> ({
  ^bb0(%0: tensor<1x2x4xf32>, %1: tensor<4xf32>):
    %2, %3 = "npu_ort.simplified_layer_normalization"(%0, %1) <{axis = 2 : i64, epsilon = 1.000000e-01 : f32, stash_type = 1 : i64}> : (tensor<1x2x4xf32>, tensor<4xf32>) -> (tensor<1x2x4xf32>, tensor<1x2x1xf32>)
    "func.return"(%2, %3) : (tensor<1x2x4xf32>, tensor<1x2x1xf32>) -> ()
  }) : () -> ()
  "func.func"() <{sym_name = "skip_layer_normalization", function_type = (tensor<1x2x4xf32>, tensor<1x2x4xf32>, tensor<4xf32>, tensor<4xf32>, tensor<4xf32>) -> (tensor<1x2x4xf32>, tensor<1x2x1xf32>, tensor<1x2x1xf32>, tensor<1x2x4xf32>)}> ({
  ^bb0(%0: tensor<1x2x4xf32>, %1: tensor<1x2x4xf32>, %2: tensor<4xf32>, %3: tensor<4xf32>, %4: tensor<4xf32>):
    %5, %6, %7, %8 = "npu_ort.skip_layer_normalization"(%0, %1, %2, %3, %4) <{epsilon = 1.000000e-01 : f32}> : (tensor<1x2x4xf32>, tensor<1x2x4xf32>, tensor<4xf32>, tensor<4xf32>, tensor<4xf32>) -> (tensor<1x2x4xf32>, tensor<1x2x1xf32>, tensor<1x2x1xf32>, tensor<1x2x4xf32>)
    "func.return"(%5, %6, %7, %8) : (tensor<1x2x4xf32>, tensor<1x2x1xf32>, tensor<1x2x1xf32>, tensor<1x2x4xf32>) -> ()
  }) : () -> ()
  "func.func"() <{sym_name = "skip_simplified_layer_normalization", function_type = (tensor<1x2x4xf32>, tensor<1x2x4xf32>, tensor<4xf32>, tensor<4xf32>) -> (tensor<1x2x4xf32>, tensor<1x2x1xf32>, tensor<1x2x1xf32>, tensor<1x2x4xf32>)}> ({
  ^bb0(%0: tensor<1x2x4xf32>, %1: tensor<1x2x4xf32>, %2: tensor<4xf32>, %3: tensor<4xf32>):
    %4, %5, %6, %7 = "npu_ort.skip_simplified_layer_normalization"(%0, %1, %2, %3) <{epsilon = 1.000000e-01 : f32}> : (tensor<1x2x4xf32>, tensor<1x2x4xf32>, tensor<4xf32>, tensor<4xf32>) -> (tensor<1x2x4xf32>, tensor<1x2x1xf32>, tensor<1x2x1xf32>, tensor<1x2x4xf32>)
    "func.return"(%4, %5, %6, %7) : (tensor<1x2x4xf32>, tensor<1x2x1xf32>, tensor<1x2x1xf32>, tensor<1x2x4xf32>) -> ()
  }) : () -> ()
  "func.func"() <{sym_name = "embed_layer_normalization", function_type = (tensor<2x3xi32>, tensor<2x3xi32>, tensor<5x8xf32>, tensor<6x8xf32>, tensor<2x8xf32>, tensor<8xf32>, tensor<8xf32>, tensor<2x3xi32>, tensor<1x3xi32>) -> (tensor<2x3x8xf32>, tensor<2xi32>, tensor<2x3x8xf32>)}> ({
  ^bb0(%0: tensor<2x3xi32>, %1: tensor<2x3xi32>, %2: tensor<5x8xf32>, %3: tensor<6x8xf32>, %4: tensor<2x8xf32>, %5: tensor<8xf32>, %6: tensor<8xf32>, %7: tensor<2x3xi32>, %8: tensor<1x3xi32>):
    %9, %10, %11 = "npu_ort.embed_layer_normalization"(%0, %1, %2, %3, %4, %5, %6, %7, %8) <{epsilon = 1.000000e-01 : f32, mask_index_type = 1 : i64}> : (tensor<2x3xi32>, tensor<2x3xi32>, tensor<5x8xf32>, tensor<6x8xf32>, tensor<2x8xf32>, tensor<8xf32>, tensor<8xf32>, tensor<2x3xi32>, tensor<1x3xi32>) -> (tensor<2x3x8xf32>, tensor<2xi32>, tensor<2x3x8xf32>)
    "func.return"(%9, %10, %11) : (tensor<2x3x8xf32>, tensor<2xi32>, tensor<2x3x8xf32>) -> ()
  }) : () -> ()
  "func.func"() <{sym_name = "fused_conv", function_type = (tensor<1x2x4x4xf32>, tensor<2x1x2x2xf32>, tensor<2xf32>, tensor<1x2x2x3xf32>) -> tensor<1x2x2x3xf32>}> ({
  ^bb0(%0: tensor<1x2x4x4xf32>, %1: tensor<2x1x2x2xf32>, %2: tensor<2xf32>, %3: tensor<1x2x2x3xf32>):
    %4 = "npu_ort.fused_conv"(%0, %1, %2, %3) <{activation = "LeakyRelu", activation_params = [3.000000e-01 : f32], auto_pad = "NOTSET", dilations = [1 : i64, 2 : i64], group = 2 : i64, kernel_shape = [2 : i64, 2 : i64], pads = [1 : i64, 0 : i64, 0 : i64, 1 : i64], strides = [2 : i64, 1 : i64]}> : (tensor<1x2x4x4xf32>, tensor<2x1x2x2xf32>, tensor<2xf32>, tensor<1x2x2x3xf32>) -> tensor<1x2x2x3xf32>
    "func.return"(%4) : (tensor<1x2x2x3xf32>) -> ()
  }) : () -> ()
  "func.func"() <{sym_name = "fused_mat_mul", function_type = (tensor<3x2x4xf32>, tensor<2x2x3xf32>) -> tensor<2x4x2xf32>}> ({
  ^bb0(%0: tensor<3x2x4xf32>, %1: tensor<2x2x3xf32>):
    %2 = "npu_ort.fused_mat_mul"(%0, %1) <{alpha = 5.000000e-01 : f32, transA = true, transB = true, transBatchA = true, transBatchB = true}> : (tensor<3x2x4xf32>, tensor<2x2x3xf32>) -> tensor<2x4x2xf32>
    "func.return"(%2) : (tensor<2x4x2xf32>) -> ()
  }) : () -> ()
  "func.func"() <{sym_name = "rotary_embedding", function_type = (tensor<1x2x12xf32>, tensor<1x2xi64>, tensor<3x2xf32>, tensor<3x2xf32>) -> tensor<1x2x12xf32>}> ({
  ^bb0(%0: tensor<1x2x12xf32>, %1: tensor<1x2xi64>, %2: tensor<3x2xf32>, %3: tensor<3x2xf32>):
    %4 = "npu_ort.rotary_embedding"(%0, %1, %2, %3) <{interleaved = true, is_packed_batching = 0 : i64, num_heads = 2 : i64, rotary_embedding_dim = 4 : i64, scale = 1.000000e+00 : f32}> : (tensor<1x2x12xf32>, tensor<1x2xi64>, tensor<3x2xf32>, tensor<3x2xf32>) -> tensor<1x2x12xf32>
    "func.return"(%4) : (tensor<1x2x12xf32>) -> ()
  }) : () -> ()
  "func.func"() <{sym_name = "attention", function_type = (tensor<1x2x4xf32>, tensor<4x12xf32>, tensor<12xf32>, tensor<1x3xi32>, tensor<2x1x2x1x2xf32>) -> (tensor<1x2x4xf32>, tensor<2x1x2x3x2xf32>)}> ({
  ^bb0(%0: tensor<1x2x4xf32>, %1: tensor<4x12xf32>, %2: tensor<12xf32>, %3: tensor<1x3xi32>, %4: tensor<2x1x2x1x2xf32>):
    %5, %6 = "npu_ort.attention"(%0, %1, %2, %3, %4) <{do_rotary = 0 : i64, mask_filter_value = -2.000000e+00 : f32, num_heads = 2 : i64, past_present_share_buffer = 0 : i64, qkv_hidden_sizes = [4 : i64, 4 : i64, 4 : i64], scale = 5.000000e-01 : f32, unidirectional = true}> : (tensor<1x2x4xf32>, tensor<4x12xf32>, tensor<12xf32>, tensor<1x3xi32>, tensor<2x1x2x1x2xf32>) -> (tensor<1x2x4xf32>, tensor<2x1x2x3x2xf32>)
    "func.return"(%5, %6) : (tensor<1x2x4xf32>, tensor<2x1x2x3x2xf32>) -> ()
  }) : () -> ()
  "func.func"() <{sym_name = "multi_head_attention", function_type = (tensor<1x2x4xf32>, tensor<1x2x4xf32>, tensor<1x2x4xf32>, tensor<12xf32>, tensor<1xi32>, tensor<1x2x2x3xf32>, tensor<1x2x1x2xf32>, tensor<1x2x1x2xf32>) -> (tensor<1x2x4xf32>, tensor<1x2x3x2xf32>, tensor<1x2x3x2xf32>)}> ({
  ^bb0(%0: tensor<1x2x4xf32>, %1: tensor<1x2x4xf32>, %2: tensor<1x2x4xf32>, %3: tensor<12xf32>, %4: tensor<1xi32>, %5: tensor<1x2x2x3xf32>, %6: tensor<1x2x1x2xf32>, %7: tensor<1x2x1x2xf32>):
    %8, %9, %10 = "npu_ort.multi_head_attention"(%0, %1, %2, %3, %4, %5, %6, %7) <{mask_filter_value = -2.000000e+00 : f32, num_heads = 2 : i64, scale = 5.000000e-01 : f32, unidirectional = true}> : (tensor<1x2x4xf32>, tensor<1x2x4xf32>, tensor<1x2x4xf32>, tensor<12xf32>, tensor<1xi32>, tensor<1x2x2x3xf32>, tensor<1x2x1x2xf32>, tensor<1x2x1x2xf32>) -> (tensor<1x2x4xf32>, tensor<1x2x3x2xf32>, tensor<1x2x3x2xf32>)
    "func.return"(%8, %9, %10) : (tensor<1x2x4xf32>, tensor<1x2x3x2xf32>, tensor<1x2x3x2xf32>) -> ()
  }) : () -> ()
  "func.func"() <{sym_name = "group_query_attention", function_type = (tensor<1x1x32xf32>, tensor<1x1x16xf32>, tensor<1x1x16xf32>, tensor<1x1x2x16xf32>, tensor<1x1x2x16xf32>, tensor<1xi32>, tensor<i32>, tensor<3x8xf32>, tensor<3x8xf32>, tensor<1x1xi64>, tensor<1x2x1x3xf32>, tensor<2xf32>) -> (tensor<1x1x32xf32>, tensor<1x1x?x16xf32, #npu.dims<n0>>, tensor<1x1x?x16xf32, #npu.dims<n0>>)}> ({
  ^bb0(%0: tensor<1x1x32xf32>, %1: tensor<1x1x16xf32>, %2: tensor<1x1x16xf32>, %3: tensor<1x1x2x16xf32>, %4: tensor<1x1x2x16xf32>, %5: tensor<1xi32>, %6: tensor<i32>, %7: tensor<3x8xf32>, %8: tensor<3x8xf32>, %9: tensor<1x1xi64>, %10: tensor<1x2x1x3xf32>, %11: tensor<2xf32>):
    %12, %13, %14 = "npu_ort.group_query_attention"(%0, %1, %2, %3, %4, %5, %6, %7, %8, %9, %10, %11) <{causal = true, do_rotary = true, k_quant_type = "NONE", kv_num_heads = 1 : i64, local_window_size = 2 : i64, num_heads = 2 : i64, qk_norm_epsilon = 1.000000e-06 : f32, qk_output = 0 : i64, rotary_interleaved = true, scale = 5.000000e-01 : f32, sliding_window_cache = 0 : i64, smooth_softmax = 0 : i64, softcap = 1.000000e+00 : f32, v_quant_type = "NONE"}> : (tensor<1x1x32xf32>, tensor<1x1x16xf32>, tensor<1x1x16xf32>, tensor<1x1x2x16xf32>, tensor<1x1x2x16xf32>, tensor<1xi32>, tensor<i32>, tensor<3x8xf32>, tensor<3x8xf32>, tensor<1x1xi64>, tensor<1x2x1x3xf32>, tensor<2xf32>) -> (tensor<1x1x32xf32>, tensor<1x1x?x16xf32, #npu.dims<n0>>, tensor<1x1x?x16xf32, #npu.dims<n0>>)
    "func.return"(%12, %13, %14) : (tensor<1x1x32xf32>, tensor<1x1x?x16xf32, #npu.dims<n0>>, tensor<1x1x?x16xf32, #npu.dims<n0>>) -> ()
  }) : () -> ()
}) : () -> ()
