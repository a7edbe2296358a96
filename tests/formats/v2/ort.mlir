builtin.module {
  func.func @gelu(%0: tensor<1x2x4xf32>) -> tensor<1x2x4xf32> {
    %1 = npu_ort.gelu %0 : tensor<1x2x4xf32>
    func.return %1 : tensor<1x2x4xf32>
  }
  func.func @bias_gelu(%0: tensor<1x2x4xf32>, %1: tensor<4xf32>) -> tensor<1x2x4xf32> {
    %2 = npu_ort.bias_gelu %0, %1 : tensor<1x2x4xf32>
    func.return %2 : tensor<1x2x4xf32>
  }
  func.func @fast_gelu(%0: tensor<1x2x4xf32>, %1: tensor<4xf32>) -> tensor<1x2x4xf32> {
    %2 = npu_ort.fast_gelu %0, %1 : tensor<1x2x4xf32>
    func.return %2 : tensor<1x2x4xf32>
  }
  func.func @quick_gelu(%0: tensor<1x2x4xf32>) -> tensor<1x2x4xf32> {
    %1 = npu_ort.quick_gelu %0 {alpha = 1.5} : tensor<1x2x4xf32>
    func.return %1 : tensor<1x2x4xf32>
  }
  func.func @layer_normalization(%0: tensor<1x2x4xf32>, %1: tensor<4xf32>, %2: tensor<4xf32>) -> (tensor<1x2x4xf32>, tensor<1x2x1xf32>, tensor<1x2x1xf32>) {
    %3, %4, %5 = npu_ort.layer_normalization %0, %1, %2 {axis = 2, epsilon = 0.1, stash_type = 1} : tensor<1x2x4xf32>, tensor<1x2x1xf32>, tensor<1x2x1xf32>
    func.return %3, %4, %5 : tensor<1x2x4xf32>, tensor<1x2x1xf32>, tensor<1x2x1xf32>
  }
  func.func @simplified_layer_normalization(%0: tensor<1x2x4xf32>, %1: tensor<4xf32>) -> (tensor<1x2x4xf32>, tensor<1x2x1xf32>) {
    %2, %3 = npu_ort.simplified_layer_normalization %0, %1 {axis = 2, epsilon = 0.1, stash_type = 1} : tensor<1x2x4xf32>, tensor<1x2x1xf32>
    func.return %2, %3 : tensor<1x2x4xf32>, tensor<1x2x1xf32>
  }
  func.func @skip_layer_normalization(%0: tensor<1x2x4xf32>, %1: tensor<1x2x4xf32>, %2: tensor<4xf32>, %3: tensor<4xf32>, %4: tensor<4xf32>) -> (tensor<1x2x4xf32>, tensor<1x2x1xf32>, tensor<1x2x1xf32>, tensor<1x2x4xf32>) {
    %5, %6, %7, %8 = npu_ort.skip_layer_normalization %0, %1, %2, %3, %4 {epsilon = 0.1} : tensor<1x2x4xf32>, tensor<1x2x1xf32>, tensor<1x2x1xf32>, tensor<1x2x4xf32>
    func.return %5, %6, %7, %8 : tensor<1x2x4xf32>, tensor<1x2x1xf32>, tensor<1x2x1xf32>, tensor<1x2x4xf32>
  }
  func.func @skip_simplified_layer_normalization(%0: tensor<1x2x4xf32>, %1: tensor<1x2x4xf32>, %2: tensor<4xf32>, %3: tensor<4xf32>) -> (tensor<1x2x4xf32>, tensor<1x2x1xf32>, tensor<1x2x1xf32>, tensor<1x2x4xf32>) {
    %4, %5, %6, %7 = npu_ort.skip_simplified_layer_normalization %0, %1, %2, %3 {epsilon = 0.1} : tensor<1x2x4xf32>, tensor<1x2x1xf32>, tensor<1x2x1xf32>, tensor<1x2x4xf32>
    func.return %4, %5, %6, %7 : tensor<1x2x4xf32>, tensor<1x2x1xf32>, tensor<1x2x1xf32>, tensor<1x2x4xf32>
  }
  func.func @embed_layer_normalization(%0: tensor<2x3xi32>, %1: tensor<2x3xi32>, %2: tensor<5x8xf32>, %3: tensor<6x8xf32>, %4: tensor<2x8xf32>, %5: tensor<8xf32>, %6: tensor<8xf32>, %7: tensor<2x3xi32>, %8: tensor<1x3xi32>) -> (tensor<2x3x8xf32>, tensor<2xi32>, tensor<2x3x8xf32>) {
    %9, %10, %11 = npu_ort.embed_layer_normalization %0, %1, %2, %3, %4, %5, %6, %7, %8 {epsilon = 0.1, mask_index_type = 1} : tensor<2x3x8xf32>, tensor<2xi32>, tensor<2x3x8xf32>
    func.return %9, %10, %11 : tensor<2x3x8xf32>, tensor<2xi32>, tensor<2x3x8xf32>
  }
  func.func @fused_conv(%0: tensor<1x2x4x4xf32>, %1: tensor<2x1x2x2xf32>, %2: tensor<2xf32>, %3: tensor<1x2x2x3xf32>) -> tensor<1x2x2x3xf32> {
    %4 = npu_ort.fused_conv %0, %1, %2, %3 {auto_pad = "NOTSET", dilations = [1, 2], kernel_shape = [2, 2], pads = [1, 0, 0, 1], strides = [2, 1], group = 2, activation = "LeakyRelu", activation_params = [0.3]} : tensor<1x2x2x3xf32>
    func.return %4 : tensor<1x2x2x3xf32>
  }
  func.func @fused_mat_mul(%0: tensor<3x2x4xf32>, %1: tensor<2x2x3xf32>) -> tensor<2x4x2xf32> {
    %2 = npu_ort.fused_mat_mul %0, %1 {alpha = 0.5, transA = true, transB = true, transBatchA = true, transBatchB = true} : tensor<2x4x2xf32>
    func.return %2 : tensor<2x4x2xf32>
  }
  func.func @rotary_embedding(%0: tensor<1x2x12xf32>, %1: tensor<1x2xi64>, %2: tensor<3x2xf32>, %3: tensor<3x2xf32>) -> tensor<1x2x12xf32> {
    %4 = npu_ort.rotary_embedding %0, %1, %2, %3 {interleaved = true, num_heads = 2, rotary_embedding_dim = 4, is_packed_batching = 0, scale = 1.0} : tensor<1x2x12xf32>
    func.return %4 : tensor<1x2x12xf32>
  }
  func.func @attention(%0: tensor<1x2x4xf32>, %1: tensor<4x12xf32>, %2: tensor<12xf32>, %3: tensor<1x3xi32>, %4: tensor<2x1x2x1x2xf32>) -> (tensor<1x2x4xf32>, tensor<2x1x2x3x2xf32>) {
    %5, %6 = npu_ort.attention %0, %1, %2, %3, %4 {num_heads = 2, scale = 0.5, mask_filter_value = -2.0, unidirectional = true, qkv_hidden_sizes = [4, 4, 4], do_rotary = 0, past_present_share_buffer = 0} : tensor<1x2x4xf32>, tensor<2x1x2x3x2xf32>
    func.return %5, %6 : tensor<1x2x4xf32>, tensor<2x1x2x3x2xf32>
  }
  func.func @multi_head_attention(%0: tensor<1x2x4xf32>, %1: tensor<1x2x4xf32>, %2: tensor<1x2x4xf32>, %3: tensor<12xf32>, %4: tensor<1xi32>, %5: tensor<1x2x2x3xf32>, %6: tensor<1x2x1x2xf32>, %7: tensor<1x2x1x2xf32>) -> (tensor<1x2x4xf32>, tensor<1x2x3x2xf32>, tensor<1x2x3x2xf32>) {
    %8, %9, %10 = npu_ort.multi_head_attention %0, %1, %2, %3, %4, %5, %6, %7 {num_heads = 2, scale = 0.5, mask_filter_value = -2.0, unidirectional = true} : tensor<1x2x4xf32>, tensor<1x2x3x2xf32>, tensor<1x2x3x2xf32>
    func.return %8, %9, %10 : tensor<1x2x4xf32>, tensor<1x2x3x2xf32>, tensor<1x2x3x2xf32>
  }
  func.func @group_query_attention(%0: tensor<1x1x32xf32>, %1: tensor<1x1x16xf32>, %2: tensor<1x1x16xf32>, %3: tensor<1x1x2x16xf32>, %4: tensor<1x1x2x16xf32>, %5: tensor<1xi32>, %6: tensor<i32>, %7: tensor<3x8xf32>, %8: tensor<3x8xf32>, %9: tensor<1x1xi64>, %10: tensor<1x2x1x3xf32>, %11: tensor<2xf32>) -> (tensor<1x1x32xf32>, tensor<1x1x?x16xf32, #npu.dims<n0>>, tensor<1x1x?x16xf32, #npu.dims<n0>>) {
    %12, %13, %14 = npu_ort.group_query_attention %0, %1, %2, %3, %4, %5, %6, %7, %8, %9, %10, %11 {num_heads = 2, kv_num_heads = 1, scale = 0.5, softcap = 1.0, causal = true, local_window_size = 2, do_rotary = true, rotary_interleaved = true, smooth_softmax = 0, qk_output = 0, sliding_window_cache = 0, k_quant_type = "NONE", v_quant_type = "NONE", qk_norm_epsilon = 1.0e-06} : tensor<1x1x32xf32>, tensor<1x1x?x16xf32, #npu.dims<n0>>, tensor<1x1x?x16xf32, #npu.dims<n0>>
    func.return %12, %13, %14 : tensor<1x1x32xf32>, tensor<1x1x?x16xf32, #npu.dims<n0>>, tensor<1x1x?x16xf32, #npu.dims<n0>>
  }
}
