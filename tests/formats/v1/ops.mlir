builtin.module {
  func.func @control_edges(%x: tensor<?x?xf32, #npu.dims<m, n>>, %y: tensor<?x3xf32, #npu.dims<m>>) -> (tensor<*xf32>, tensor<*xf32>, tensor<i32>) {
    %start = npu.start_of_sequence : !npu.token
    %pair = npu.pack %x, %y {axis = -1, N = 2, npu.scope = "block", npu.tile_shape = array<i64: 2, 3>} after(%start) : tensor<*xf32>
    %done = npu.after_all %pair, %start after(%start) : !npu.token
    %a, %b = npu.unpack %pair {axis = 2} after(%done) : tensor<*xf32>, tensor<*xf32>
    %rank = npu.rank %pair : tensor<i32>
    func.return %pair, %b, %rank : tensor<*xf32>, tensor<*xf32>, tensor<i32>
  }
  func.func @loads(%x: tensor<?x?xf32, #npu.dims<m, "n n">>) -> (tensor<*xf32>, tensor<*xi64>, tensor<*xf32>) {
    %turned = npu.load %x {layout = #npu.layout<axes = [4, 7], repeats = ["n n", m], strides = [1, "n n"], vectorized = [4, 7]>, access = #npu.access<breaks = 2, tail_discontinuous = true, multiple_discontinuities = true, proven = false, copy = nddma>, plan = #npu.plan<device = "ascend950", copy = nddma, vectorized = [4, 7], broadcast = [], sizes = ["n n", m], tile = [496, 128], source_strides = [4, 4 * "n n"], buffer_strides = [512, 4], loops = [("n n" + 495) floordiv 496, (m + 127) floordiv 128], source_offset = 0, dimensions = [0, 1], block_count = 128, block_bytes = 4, element_bytes = 4, transfers = (("n n" + 495) floordiv 496) * ((m + 127) floordiv 128), padding_bytes = 0, depends_on = ["n n", m]>} : tensor<*xf32>
    %places = npu.non_zero %x : tensor<2x?xi64, #npu.dims<k>>
    %rows = npu.load %places {layout = #npu.layout<axes = [0], repeats = [j], strides = [-1], vectorized = [0], offset = j - 1>, symbols = #npu.symbols<j = operand 0 axis 1>, access = #npu.access<breaks = 1, tail_discontinuous = true, multiple_discontinuities = false, proven = true, copy = compact>, plan = #npu.plan<device = "ascend950", copy = compact, vectorized = [0], broadcast = [], sizes = [k], tile = [4095], source_strides = [-8], buffer_strides = [8], loops = [k], source_offset = 8 * k - 8, dimensions = [], block_count = 1, block_bytes = 8, element_bytes = 8, transfers = k, padding_bytes = 0, depends_on = [k]>} : tensor<*xi64>
    %some = npu.load %x {layout = #npu.layout<axes = [0, 1], repeats = [max(m mod 2, min((m + 1) floordiv 2, 5)), "n n" floordiv 2], strides = [0, 2], vectorized = [1]>, access = #npu.access<breaks = 1, tail_discontinuous = true, multiple_discontinuities = false, proven = true, copy = compact>, plan = #npu.plan<device = "ascend950", copy = compact, vectorized = [1], broadcast = [0], sizes = ["n n" floordiv 2], tile = [4095], source_strides = [8], buffer_strides = [4], loops = [("n n" + 8188) floordiv 8190], source_offset = 0, dimensions = [0], block_count = 4095, block_bytes = 4, element_bytes = 4, transfers = ("n n" + 8188) floordiv 8190, padding_bytes = 0, depends_on = ["n n"]>} : tensor<*xf32>
    func.return %turned, %rows, %some : tensor<*xf32>, tensor<*xi64>, tensor<*xf32>
  }
  func.func @casts(%x: tensor<4xf32>) -> (tensor<4xi8>, tensor<4xi8>, tensor<4xf16>, tensor<6xf32>) {
    %rounded = npu.cast %x {mode = "round", saturate = true} : tensor<4xi8>
    %floor = npu.cast %x {mode = "floor"} : tensor<4xi8>
    %odd = npu.cast %x {mode = "odd"} : tensor<4xf16>
    %special = npu.constant dense<[0x7FC00001, 0xFF800000, -0.0, 1.234567e+06, 1.0e-45, 0.1]> : tensor<6xf32>
    func.return %rounded, %floor, %odd, %special : tensor<4xi8>, tensor<4xi8>, tensor<4xf16>, tensor<6xf32>
  }
  func.func private @carried(%x: tensor<2xf32>) -> !npu.opaque<"seq(tensor(float))"> {
    %r = npu.opaque %x, none, %x {op_type = "Gather", domain = "vendor", overload = "fast", parameters = {k = 2 : i64}, graphs = ["body"]} : !npu.opaque<"seq(tensor(float))"> {
      npu.yield %x
    }
    func.return %r : !npu.opaque<"seq(tensor(float))">
  }
  func.func @random(%x: tensor<2xf32>) -> (tensor<1xi64>, tensor<1xi64>) {
    %a = npu.random_normal {dtype = 1, seed = 1.0, shape = [3], mean = 0.0, scale = 1.0} : tensor<3xf32>
    %b = npu.random_uniform {dtype = 1, seed = 1.0, shape = [2], high = 1.0, low = 0.0} : tensor<2xf32>
    %c = npu.random_normal_like %a {dtype = 10, seed = 1.0, mean = 0.0, scale = 1.0} : tensor<3xf16>
    %d = npu.random_uniform_like %b {dtype = 11, seed = 1.0, high = 1.0, low = 0.0} : tensor<2xf64>
    %e = npu.shape %c : tensor<1xi64>
    %f = npu.shape %d : tensor<1xi64>
    func.return %e, %f : tensor<1xi64>, tensor<1xi64>
  }
  func.func @expm1_empty(%0: tensor<0x3xf32> {npu.name = "x"}) -> (tensor<0x3xf32> {npu.name = "y"}) attributes {onnx.name = "test_expm1_empty"} {
    %1 = npu.expm1 %0 : tensor<0x3xf32> loc(""("y"))
    func.return %1 : tensor<0x3xf32>
  }
  func.func @log1p_empty(%0: tensor<0x3xf32> {npu.name = "x"}) -> (tensor<0x3xf32> {npu.name = "y"}) attributes {onnx.name = "test_log1p_empty"} {
    %1 = npu.log1p %0 : tensor<0x3xf32> loc(""("y"))
    func.return %1 : tensor<0x3xf32>
  }
  func.func @"logcumsumexp_empty_axis_-1"(%0: tensor<0x3xf32> {npu.name = "X"}) -> (tensor<0x3xf32> {npu.name = "Y"}) attributes {onnx.name = "test_logcumsumexp_empty_axis_-1"} {
    %1 = npu.composite %0 {op_type = "LogCumSumExp", domain = "", overload = "", parameters = {axis = -1 : i64}} : tensor<0x3xf32> {
    ^bb0(%2: tensor<0x3xf32>):
      %3 = npu.constant dense<0xFF800000> {onnx.constant_node} : tensor<f32> loc(""("negative_infinity"))
      %4 = npu.constant dense<0.0> {onnx.constant_node} : tensor<f32> loc(""("zero_t"))
      %5 = npu.constant dense<-1> {onnx.constant_node} : tensor<i64> loc(""("axis_value"))
      %6 = npu.constant dense<0> {onnx.constant_node} : tensor<i64> loc(""("scalar_zero"))
      %7 = npu.constant dense<[0]> {onnx.constant_node} : tensor<1xi64> loc(""("zero"))
      %8 = npu.constant dense<[1]> {onnx.constant_node} : tensor<1xi64> loc(""("one"))
      %9 = npu.constant dense<[9223372036854775807]> {onnx.constant_node} : tensor<1xi64> loc(""("end"))
      %10 = npu.shape %2 : tensor<2xi64> loc(""("X_shape"))
      %11 = npu.size %10 : tensor<i64> loc(""("rank"))
      %12 = npu.less %5, %7 : tensor<1xi1> loc(""("axis_negative"))
      %13 = npu.add %5, %11 : tensor<i64> loc(""("axis_from_end"))
      %14 = npu.where %12, %13, %5 : tensor<1xi64> loc(""("axis_normalized"))
      %15 = npu.size %2 : tensor<i64> loc(""("size"))
      %16 = npu.equal %15, %6 : tensor<i1> loc(""("empty"))
      %17 = npu.if %16 : tensor<0x3xf32> {
        %18 = npu.identity %2 : tensor<0x3xf32> loc(""("empty_output"))
        npu.yield %18 {onnx.name = "empty_input"}
      }, {
        %19 = npu.add %14, %8 : tensor<1xi64> loc(""("axis_end"))
        %20 = npu.slice %10, %7, %14 : tensor<1xi64> loc(""("before_shape"))
        %21 = npu.slice %10, %19, %9 : tensor<0xi64> loc(""("after_shape"))
        %22 = npu.reduce_prod %20 {keepdims = true, noop_with_empty_axes = false} : tensor<1xi64> loc(""("before"))
        %23 = npu.reduce_prod %21 {keepdims = true} : tensor<1xi64> loc(""("after"))
        %24 = npu.gather %10, %14 {axis = 0} : tensor<1xi64> loc(""("length"))
        %25 = npu.concat %22, %24, %23 {axis = 0} : tensor<3xi64> loc(""("scan_shape"))
        %26 = npu.concat %22, %23 {axis = 0} : tensor<2xi64> loc(""("state_shape"))
        %27 = npu.reshape %2, %25 : tensor<0x3x1xf32> loc(""("reshaped"))
        %28 = npu.transpose %27 {perm = [1, 0, 2]} : tensor<3x0x1xf32> loc(""("scan_input"))
        %29 = npu.expand %3, %26 : tensor<0x1xf32> loc(""("initial"))
        %30, %31 = npu.scan %29, %28 {num_scan_inputs = 1} : tensor<0x1xf32>, tensor<3x0x1xf32> {
        ^bb0(%32: tensor<*xf32>, %33: tensor<*xf32>):
          %34 = npu.max %32, %33 : tensor<*xf32> loc(""("maximum"))
          %35 = npu.min %32, %33 : tensor<*xf32> loc(""("minimum"))
          %36 = npu.is_inf %34 : tensor<*xi1> loc(""("infinite"))
          %37 = npu.where %36, %4, %34 : tensor<*xf32> loc(""("safe_maximum"))
          %38 = npu.where %36, %4, %35 : tensor<*xf32> loc(""("safe_minimum"))
          %39 = npu.sub %38, %37 : tensor<*xf32> loc(""("difference"))
          %40 = npu.exp %39 : tensor<*xf32> loc(""("exponential"))
          %41 = npu.log1p %40 : tensor<*xf32> loc(""("log_one_plus"))
          %42 = npu.add %37, %41 : tensor<*xf32> loc(""("finite_result"))
          %43 = npu.where %36, %34, %42 : tensor<*xf32> loc(""("result"))
          %44 = npu.is_nan %32 : tensor<*xi1> loc(""("previous_nan"))
          %45 = npu.is_nan %33 : tensor<*xi1> loc(""("current_nan"))
          %46 = npu.or %44, %45 : tensor<*xi1> loc(""("any_nan"))
          %47 = npu.where %44, %32, %33 : tensor<*xf32> loc(""("nan_value"))
          %48 = npu.where %46, %47, %43 : tensor<*xf32> loc(""("next"))
          %49 = npu.identity %48 : tensor<*xf32> loc(""("output"))
          npu.yield %48, %49 {onnx.name = "prefix", onnx.inputs = ["previous", "current"]}
        } loc(""(fused["final_state", "scanned"]))
        %50 = npu.transpose %31 {perm = [1, 0, 2]} : tensor<0x3x1xf32> loc(""("restored"))
        %51 = npu.reshape %50, %10 {allowzero = 1} : tensor<0x3xf32> loc(""("nonempty_output"))
        npu.yield %51 {onnx.name = "nonempty_input"}
      } loc(""("Y"))
      npu.yield %17
    } loc(""("Y"))
    func.return %1 : tensor<0x3xf32>
  }
  func.func @logsoftmax_empty_input(%0: tensor<0x3xf32> {npu.name = "x"}) -> (tensor<0x3xf32> {npu.name = "y"}) attributes {onnx.name = "test_logsoftmax_empty_input"} {
    %1 = npu.log_softmax %0 {axis = 1} : tensor<0x3xf32> loc(""("y"))
    func.return %1 : tensor<0x3xf32>
  }
  func.func @pack_empty(%0: tensor<2x0xui8> {npu.name = "X"}) -> (tensor<2x0xui8> {npu.name = "Y"}) attributes {onnx.name = "test_pack_empty"} {
    %1 = npu.composite %0 {op_type = "Pack", parameters = {bits = 3 : i64}} : tensor<2x0xui8> {
    ^bb0(%2: tensor<2x0xui8>):
      %3 = npu.identity %2 : tensor<2x0xui8> loc(""("packing_input"))
      %4 = npu.constant dense<8> {onnx.constant_node} : tensor<i64> loc(""("radix_value"))
      %5 = npu.constant dense<1> {onnx.constant_node} : tensor<i64> loc(""("group_size_value"))
      %6 = npu.constant dense<3> {onnx.constant_node} : tensor<i64> loc(""("width"))
      %7 = npu.constant dense<[1]> {onnx.constant_node} : tensor<1xi64> loc(""("powers"))
      %8 = npu.constant dense<[1, 2, 4]> {onnx.constant_node} : tensor<3xi64> loc(""("bit_powers"))
      %9 = npu.constant dense<2> {onnx.constant_node} : tensor<i64> loc(""("ConstantTwo"))
      %10 = npu.constant dense<8> {onnx.constant_node} : tensor<i64> loc(""("word_bits"))
      %11 = npu.constant dense<7> {onnx.constant_node} : tensor<i64> loc(""("word_rounding"))
      %12 = npu.constant dense<[1, 2, 4, 8, 16, 32, 64, 128]> {onnx.constant_node} : tensor<8xi64> loc(""("word_powers"))
      %13 = npu.constant dense<[0]> {onnx.constant_node} : tensor<1xui8> loc(""("packed_zero"))
      %14 = npu.constant dense<0> {onnx.constant_node} : tensor<i64> loc(""("zero"))
      %15 = npu.constant dense<1> {onnx.constant_node} : tensor<i64> loc(""("one"))
      %16 = npu.constant dense<[-1]> {onnx.constant_node} : tensor<1xi64> loc(""("axes"))
      %17 = npu.shape %3 {end = -1} : tensor<1xi64> loc(""("leading"))
      %18 = npu.shape %3 : tensor<2xi64> loc(""("input_shape"))
      %19 = npu.constant dense<-1> {onnx.constant_node} : tensor<i64> loc(""("last"))
      %20 = npu.gather %18, %19 : tensor<i64> loc(""("count"))
      %21 = npu.div %20, %5 : tensor<i64> loc(""("whole_groups"))
      %22 = npu.mod %20, %5 : tensor<i64> loc(""("remainder"))
      %23 = npu.greater %22, %14 : tensor<i1> loc(""("has_tail"))
      %24 = npu.cast %23 : tensor<i64> loc(""("tail"))
      %25 = npu.add %21, %24 : tensor<i64> loc(""("groups"))
      %26 = npu.div %25, %10 : tensor<i64> loc(""("byte_groups"))
      %27 = npu.mul %26, %6 : tensor<i64> loc(""("whole_bytes"))
      %28 = npu.mod %25, %10 : tensor<i64> loc(""("residual_groups"))
      %29 = npu.mul %28, %6 : tensor<i64> loc(""("tail_bits"))
      %30 = npu.add %29, %11 : tensor<i64> loc(""("rounded"))
      %31 = npu.div %30, %10 : tensor<i64> loc(""("tail_bytes"))
      %32 = npu.add %27, %31 : tensor<i64> loc(""("bytes"))
      %33 = npu.size %2 : tensor<i64> loc(""("size"))
      %34 = npu.equal %33, %14 : tensor<i1> loc(""("empty"))
      %35 = npu.cast %12 : tensor<8xui32> loc(""("word_powers32"))
      %36 = npu.if %34 : tensor<2x0xui8> {
        %37 = npu.unsqueeze %32, %16 : tensor<1xi64> loc(""("trailing"))
        %38 = npu.concat %17, %37 {axis = 0} : tensor<2xi64> loc(""("output_shape"))
        %39 = npu.constant_of_shape %38 {value = #npu.dense<[0] : tensor<1xui8>>} : tensor<2x0xui8> loc(""("empty_bytes"))
        %40 = npu.cast_like %39, %13 {saturate = 1, round_mode = "up"} : tensor<2x0xui8> loc(""("empty_output"))
        npu.yield %40 {onnx.name = "empty_encode"}
      }, {
        %41 = npu.range %14, %25, %15 {stash_type = 1} : tensor<0xi64> loc(""("group_indices"))
        %42 = npu.mul %41, %5 : tensor<0xi64> loc(""("starts"))
        %43 = npu.unsqueeze %42, %16 : tensor<0x1xi64> loc(""("column"))
        %44 = npu.range %14, %5, %15 : tensor<1xi64> loc(""("digit_indices"))
        %45 = npu.add %43, %44 : tensor<0x1xi64> loc(""("positions"))
        %46 = npu.min %45, %20 : tensor<0x1xi64> loc(""("safe_positions"))
        %47 = npu.constant dense<[0, 1]> {onnx.constant_node} : tensor<2xi64> loc(""("pads"))
        %48 = npu.pad %3, %47, none, %16 : tensor<2x1xui8> loc(""("padded"))
        %49 = npu.gather %48, %46 {axis = -1} : tensor<2x0x1xui8> loc(""("codes"))
        %50 = npu.cast %49 : tensor<2x0x1xi64> loc(""("codes64"))
        %51 = npu.mul %50, %7 : tensor<2x0x1xi64> loc(""("weighted"))
        %52 = npu.reduce_sum %51, %16 {keepdims = false} : tensor<2x0xi64> loc(""("indices"))
        %53 = npu.pad %52, %47, none, %16 : tensor<2x1xi64> loc(""("padded_indices"))
        %54 = npu.range %14, %32, %15 : tensor<0xi64> loc(""("byte_indices"))
        %55 = npu.mul %54, %10 : tensor<0xi64> loc(""("bit_starts"))
        %56 = npu.unsqueeze %55, %16 : tensor<0x1xi64> loc(""("bit_column"))
        %57 = npu.range %14, %10, %15 : tensor<8xi64> loc(""("bit_positions"))
        %58 = npu.add %56, %57 : tensor<0x8xi64> loc(""("offsets"))
        %59 = npu.div %58, %6 : tensor<0x8xi64> loc(""("selected_groups"))
        %60 = npu.min %59, %25 : tensor<0x8xi64> loc(""("safe_groups"))
        %61 = npu.mod %58, %6 : tensor<0x8xi64> loc(""("bit_indices"))
        %62 = npu.gather %53, %60 {axis = -1} : tensor<2x0x8xi64> loc(""("selected"))
        %63 = npu.gather %8, %61 : tensor<0x8xi64> loc(""("divisors"))
        %64 = npu.div %62, %63 : tensor<2x0x8xi64> loc(""("divided"))
        %65 = npu.mod %64, %9 : tensor<2x0x8xi64> loc(""("bits64"))
        %66 = npu.cast %65 : tensor<2x0x8xui32> loc(""("bits32"))
        %67 = npu.mul %66, %35 : tensor<2x0x8xui32> loc(""("placed"))
        %68 = npu.reduce_sum %67, %16 {keepdims = false} : tensor<2x0xui32> loc(""("summed"))
        %69 = npu.cast_like %68, %13 : tensor<2x0xui8> loc(""("encoded"))
        npu.yield %69 {onnx.name = "encode"}
      } loc(""("packing_output"))
      %70 = npu.identity %36 : tensor<2x0xui8> loc(""("Y"))
      npu.yield %70
    } loc(""("Y"))
    func.return %1 : tensor<2x0xui8>
  }
  func.func @tril_zero(%0: tensor<3x0x5xi64> {npu.name = "x"}, %1: tensor<i64> {npu.name = "k"}) -> (tensor<3x0x5xi64> {npu.name = "y"}) attributes {onnx.name = "test_tril_zero"} {
    %2 = npu.trilu %0, %1 {upper = false} : tensor<3x0x5xi64> loc(""("y"))
    func.return %2 : tensor<3x0x5xi64>
  }
  func.func @einsum_scalar(%0: tensor<f64> {npu.name = "x"}) -> (tensor<f64> {npu.name = "y"}) attributes {onnx.name = "test_einsum_scalar"} {
    %1 = npu.einsum %0 {equation = "->"} : tensor<f64> loc(""("y"))
    func.return %1 : tensor<f64>
  }
  func.func @split_zero_size_splits_opset13(%0: tensor<0xf32> {npu.name = "input"}, %1: tensor<3xi64> {npu.name = "split"}) -> (tensor<?xf32, #npu.dims<n0>> {npu.name = "output_1", onnx.declared_type = tensor<0xf32>}, tensor<?xf32, #npu.dims<n1>> {npu.name = "output_2", onnx.declared_type = tensor<0xf32>}, tensor<?xf32, #npu.dims<-n0 - n1>> {npu.name = "output_3", onnx.declared_type = tensor<0xf32>}) attributes {onnx.name = "test_split_zero_size_splits_opset13"} {
    %2, %3, %4 = npu.split %0, %1 : tensor<?xf32, #npu.dims<n0>>, tensor<?xf32, #npu.dims<n1>>, tensor<?xf32, #npu.dims<-n0 - n1>> loc(""(fused["output_1", "output_2", "output_3"]))
    func.return %2, %3, %4 : tensor<?xf32, #npu.dims<n0>>, tensor<?xf32, #npu.dims<n1>>, tensor<?xf32, #npu.dims<-n0 - n1>>
  }
  func.func @ceil_example(%0: tensor<2xf32> {npu.name = "x"}) -> (tensor<2xf32> {npu.name = "y"}) attributes {onnx.name = "test_ceil_example"} {
    %1 = npu.ceil %0 : tensor<2xf32> loc(""("y"))
    func.return %1 : tensor<2xf32>
  }
  func.func @l1normalization_axis_0(%0: tensor<2xf32> {npu.name = "x"}) -> (tensor<2xf32> {npu.name = "y"}) attributes {onnx.name = "test_l1normalization_axis_0"} {
    %1 = npu.lp_normalization %0 {axis = 0, p = 1} : tensor<2xf32> loc(""("y"))
    func.return %1 : tensor<2xf32>
  }
  func.func @log_example(%0: tensor<2xf32> {npu.name = "x"}) -> (tensor<2xf32> {npu.name = "y"}) attributes {onnx.name = "test_log_example"} {
    %1 = npu.log %0 : tensor<2xf32> loc(""("y"))
    func.return %1 : tensor<2xf32>
  }
  func.func @mvn_zero_variance(%0: tensor<2xf32> {npu.name = "X"}) -> (tensor<2xf32> {npu.name = "Y"}) attributes {onnx.name = "test_mvn_zero_variance"} {
    %1 = npu.composite %0 {op_type = "MeanVarianceNormalization", parameters = {axes = [0 : i64]}} : tensor<2xf32> {
    ^bb0(%2: tensor<2xf32>):
      %3 = npu.cast %2 : tensor<2xf32> loc(""("XCompute"))
      %4 = npu.constant dense<2.0> {onnx.constant_node} : tensor<f32> loc(""("ExponentFloat"))
      %5 = npu.constant dense<1.0e-09> {onnx.constant_node} : tensor<f32> loc(""("EpsilonFloat"))
      %6 = npu.cast %4 : tensor<f32> loc(""("Exponent"))
      %7 = npu.cast %5 : tensor<f32> loc(""("Epsilon"))
      %8 = npu.constant dense<[0]> {onnx.constant_node} : tensor<1xi64> loc(""("axes"))
      %9 = npu.reduce_mean %3, %8 {noop_with_empty_axes = false} : tensor<1xf32> loc(""("X_RM"))
      %10 = npu.sub %3, %9 : tensor<2xf32> loc(""("X_variance"))
      %11 = npu.pow %10, %6 : tensor<2xf32> loc(""("X_variance_squared"))
      %12 = npu.reduce_mean %11, %8 : tensor<1xf32> loc(""("Variance"))
      %13 = npu.sqrt %12 : tensor<1xf32> loc(""("STD"))
      %14 = npu.add %13, %7 : tensor<1xf32> loc(""("Processed_STD"))
      %15 = npu.div %10, %14 : tensor<2xf32> loc(""("YCompute"))
      %16 = npu.cast %15 : tensor<2xf32> loc(""("Y"))
      npu.yield %16
    } loc(""("Y"))
    func.return %1 : tensor<2xf32>
  }
  func.func @neg_example(%0: tensor<2xf32> {npu.name = "x"}) -> (tensor<2xf32> {npu.name = "y"}) attributes {onnx.name = "test_neg_example"} {
    %1 = npu.neg %0 : tensor<2xf32> loc(""("y"))
    func.return %1 : tensor<2xf32>
  }
  func.func @reciprocal_example(%0: tensor<2xf32> {npu.name = "x"}) -> (tensor<2xf32> {npu.name = "y"}) attributes {onnx.name = "test_reciprocal_example"} {
    %1 = npu.reciprocal %0 : tensor<2xf32> loc(""("y"))
    func.return %1 : tensor<2xf32>
  }
  func.func @constant_pad_to_empty(%0: tensor<3xf32> {npu.name = "x"}, %1: tensor<2xi64> {npu.name = "pads"}) -> (tensor<?xf32, #npu.dims<n0>> {npu.name = "y", onnx.declared_type = tensor<0xf32>}) attributes {onnx.name = "test_constant_pad_to_empty"} {
    %2 = npu.pad %0, %1 {mode = "constant"} : tensor<?xf32, #npu.dims<n0>> loc(""("y"))
    func.return %2 : tensor<?xf32, #npu.dims<n0>>
  }
  func.func @globallppool_3d(%0: tensor<1x1x2x1x2xf32> {npu.name = "x"}) -> (tensor<1x1x1x1x1xf32> {npu.name = "y"}) attributes {onnx.name = "test_globallppool_3d"} {
    %1 = npu.global_lp_pool %0 {p = 1} : tensor<1x1x1x1x1xf32> loc(""("y"))
    func.return %1 : tensor<1x1x1x1x1xf32>
  }
  func.func @maxpool_2d_ceil_output_size_reduce_by_one(%0: tensor<1x1x2x2xf32> {npu.name = "x"}) -> (tensor<1x1x1x1xf32> {npu.name = "y"}) attributes {onnx.name = "test_maxpool_2d_ceil_output_size_reduce_by_one"} {
    %1 = npu.max_pool %0 {kernel_shape = [1, 1], strides = [2, 2], ceil_mode = true} : tensor<1x1x1x1xf32> loc(""("y"))
    func.return %1 : tensor<1x1x1x1xf32>
  }
  func.func @acos_example(%0: tensor<3xf32> {npu.name = "x"}) -> (tensor<3xf32> {npu.name = "y"}) attributes {onnx.name = "test_acos_example"} {
    %1 = npu.acos %0 : tensor<3xf32> loc(""("y"))
    func.return %1 : tensor<3xf32>
  }
  func.func @acosh_example(%0: tensor<3xf32> {npu.name = "x"}) -> (tensor<3xf32> {npu.name = "y"}) attributes {onnx.name = "test_acosh_example"} {
    %1 = npu.acosh %0 : tensor<3xf32> loc(""("y"))
    func.return %1 : tensor<3xf32>
  }
  func.func @argmax_default_axis_example(%0: tensor<2x2xf32> {npu.name = "data"}) -> (tensor<1x2xi64> {npu.name = "result"}) attributes {onnx.name = "test_argmax_default_axis_example"} {
    %1 = npu.arg_max %0 {keepdims = true} : tensor<1x2xi64> loc(""("result"))
    func.return %1 : tensor<1x2xi64>
  }
  func.func @argmax_default_axis_example_select_last_index(%0: tensor<2x2xf32> {npu.name = "data"}) -> (tensor<1x2xi64> {npu.name = "result"}) attributes {onnx.name = "test_argmax_default_axis_example_select_last_index"} {
    %1 = npu.arg_max %0 {keepdims = true, select_last_index = true} : tensor<1x2xi64> loc(""("result"))
    func.return %1 : tensor<1x2xi64>
  }
  func.func @argmax_keepdims_example(%0: tensor<2x2xf32> {npu.name = "data"}) -> (tensor<2x1xi64> {npu.name = "result"}) attributes {onnx.name = "test_argmax_keepdims_example"} {
    %1 = npu.arg_max %0 {axis = 1, keepdims = true} : tensor<2x1xi64> loc(""("result"))
    func.return %1 : tensor<2x1xi64>
  }
  func.func @argmin_default_axis_example(%0: tensor<2x2xf32> {npu.name = "data"}) -> (tensor<1x2xi64> {npu.name = "result"}) attributes {onnx.name = "test_argmin_default_axis_example"} {
    %1 = npu.arg_min %0 {keepdims = true} : tensor<1x2xi64> loc(""("result"))
    func.return %1 : tensor<1x2xi64>
  }
  func.func @argmin_default_axis_example_select_last_index(%0: tensor<2x2xf32> {npu.name = "data"}) -> (tensor<1x2xi64> {npu.name = "result"}) attributes {onnx.name = "test_argmin_default_axis_example_select_last_index"} {
    %1 = npu.arg_min %0 {keepdims = true, select_last_index = true} : tensor<1x2xi64> loc(""("result"))
    func.return %1 : tensor<1x2xi64>
  }
  func.func @argmin_keepdims_example(%0: tensor<2x2xf32> {npu.name = "data"}) -> (tensor<2x1xi64> {npu.name = "result"}) attributes {onnx.name = "test_argmin_keepdims_example"} {
    %1 = npu.arg_min %0 {axis = 1, keepdims = true} : tensor<2x1xi64> loc(""("result"))
    func.return %1 : tensor<2x1xi64>
  }
  func.func @asin_example(%0: tensor<3xf32> {npu.name = "x"}) -> (tensor<3xf32> {npu.name = "y"}) attributes {onnx.name = "test_asin_example"} {
    %1 = npu.asin %0 : tensor<3xf32> loc(""("y"))
    func.return %1 : tensor<3xf32>
  }
  func.func @asinh_example(%0: tensor<3xf32> {npu.name = "x"}) -> (tensor<3xf32> {npu.name = "y"}) attributes {onnx.name = "test_asinh_example"} {
    %1 = npu.asinh %0 : tensor<3xf32> loc(""("y"))
    func.return %1 : tensor<3xf32>
  }
  func.func @atan_example(%0: tensor<3xf32> {npu.name = "x"}) -> (tensor<3xf32> {npu.name = "y"}) attributes {onnx.name = "test_atan_example"} {
    %1 = npu.atan %0 : tensor<3xf32> loc(""("y"))
    func.return %1 : tensor<3xf32>
  }
  func.func @atanh_example(%0: tensor<3xf32> {npu.name = "x"}) -> (tensor<3xf32> {npu.name = "y"}) attributes {onnx.name = "test_atanh_example"} {
    %1 = npu.atanh %0 : tensor<3xf32> loc(""("y"))
    func.return %1 : tensor<3xf32>
  }
  func.func @clip_default_inbounds(%0: tensor<3xf32> {npu.name = "x"}) -> (tensor<3xf32> {npu.name = "y"}) attributes {onnx.name = "test_clip_default_inbounds"} {
    %1 = npu.clip %0 : tensor<3xf32> loc(""("y"))
    func.return %1 : tensor<3xf32>
  }
  func.func @cos_example(%0: tensor<3xf32> {npu.name = "x"}) -> (tensor<3xf32> {npu.name = "y"}) attributes {onnx.name = "test_cos_example"} {
    %1 = npu.cos %0 : tensor<3xf32> loc(""("y"))
    func.return %1 : tensor<3xf32>
  }
  func.func @cosh_example(%0: tensor<3xf32> {npu.name = "x"}) -> (tensor<3xf32> {npu.name = "y"}) attributes {onnx.name = "test_cosh_example"} {
    %1 = npu.cosh %0 : tensor<3xf32> loc(""("y"))
    func.return %1 : tensor<3xf32>
  }
  func.func @dropout_default_old(%0: tensor<3xf32> {npu.name = "x"}) -> (tensor<3xf32> {npu.name = "y"}) attributes {onnx.name = "test_dropout_default_old"} {
    %1 = npu.dropout %0 : tensor<3xf32> loc(""("y"))
    func.return %1 : tensor<3xf32>
  }
  func.func @elu_example(%0: tensor<3xf32> {npu.name = "x"}) -> (tensor<3xf32> {npu.name = "y"}) attributes {onnx.name = "test_elu_example"} {
    %1 = npu.elu %0 {alpha = 2.0} : tensor<3xf32> loc(""("y"))
    func.return %1 : tensor<3xf32>
  }
  func.func @floor_example(%0: tensor<3xf32> {npu.name = "x"}) -> (tensor<3xf32> {npu.name = "y"}) attributes {onnx.name = "test_floor_example"} {
    %1 = npu.floor %0 : tensor<3xf32> loc(""("y"))
    func.return %1 : tensor<3xf32>
  }
  func.func @gelu_default_1(%0: tensor<3xf32> {npu.name = "x"}) -> (tensor<3xf32> {npu.name = "y"}) attributes {onnx.name = "test_gelu_default_1"} {
    %1 = npu.gelu %0 : tensor<3xf32> loc(""("y"))
    func.return %1 : tensor<3xf32>
  }
  func.func @gelu_tanh_1(%0: tensor<3xf32> {npu.name = "x"}) -> (tensor<3xf32> {npu.name = "y"}) attributes {onnx.name = "test_gelu_tanh_1"} {
    %1 = npu.gelu %0 {approximate = "tanh"} : tensor<3xf32> loc(""("y"))
    func.return %1 : tensor<3xf32>
  }
  func.func @hardsigmoid_example(%0: tensor<3xf32> {npu.name = "x"}) -> (tensor<3xf32> {npu.name = "y"}) attributes {onnx.name = "test_hardsigmoid_example"} {
    %1 = npu.hard_sigmoid %0 {alpha = 0.5, beta = 0.6} : tensor<3xf32> loc(""("y"))
    func.return %1 : tensor<3xf32>
  }
  func.func @leakyrelu_example(%0: tensor<3xf32> {npu.name = "x"}) -> (tensor<3xf32> {npu.name = "y"}) attributes {onnx.name = "test_leakyrelu_example"} {
    %1 = npu.leaky_relu %0 {alpha = 0.1} : tensor<3xf32> loc(""("y"))
    func.return %1 : tensor<3xf32>
  }
  func.func @mean_one_input(%0: tensor<3xf32> {npu.name = "data_0"}) -> (tensor<3xf32> {npu.name = "result"}) attributes {onnx.name = "test_mean_one_input"} {
    %1 = npu.mean %0 : tensor<3xf32> loc(""("result"))
    func.return %1 : tensor<3xf32>
  }
  func.func @sce_large_finite_gap(%0: tensor<1x2xf32> {npu.name = "x"}, %1: tensor<1xi64> {npu.name = "labels"}) -> (tensor<1xf32> {npu.name = "loss"}, tensor<1x2xf32> {npu.name = "log_prob"}) attributes {onnx.name = "test_sce_large_finite_gap"} {
    %2, %3 = npu.composite %0, %1 {op_type = "SoftmaxCrossEntropyLoss", parameters = {reduction = "none"}} : tensor<1xf32>, tensor<1x2xf32> {
    ^bb0(%4: tensor<1x2xf32>, %5: tensor<1xi64>):
      %6 = npu.constant dense<[0, 0, -1]> {onnx.constant_node} : tensor<3xi64> loc(""("Shape3D"))
      %7 = npu.reshape %4, %6 : tensor<1x2x1xf32> loc(""("X_NCD"))
      %8 = npu.transpose %7 {perm = [0, 2, 1]} : tensor<1x1x2xf32> loc(""("X_NDC"))
      %9 = npu.log_softmax %8 {axis = 2} : tensor<1x1x2xf32> loc(""("X_LogSM"))
      %10 = npu.transpose %9 {perm = [0, 2, 1]} : tensor<1x2x1xf32> loc(""("X_LogSM_NCD"))
      %11 = npu.shape %4 : tensor<2xi64> loc(""("X_shape"))
      %12 = npu.reshape %10, %11 : tensor<1x2xf32> loc(""("X_Log"))
      %13 = npu.identity %12 : tensor<1x2xf32> loc(""("log_prob"))
      %14 = npu.composite %12, %5 {op_type = "NegativeLogLikelihoodLoss", parameters = {reduction = "none"}} : tensor<1xf32> {
      ^bb0(%15: tensor<1x2xf32>, %16: tensor<1xi64>):
        %17 = npu.constant dense<[0]> {onnx.constant_node} : tensor<1xi64> loc(""("const_zero"))
        %18 = npu.constant dense<[1]> {onnx.constant_node} : tensor<1xi64> loc(""("const_one"))
        %19 = npu.constant dense<[1]> {onnx.constant_node} : tensor<1xi64> loc(""("axes"))
        %20 = npu.unsqueeze %16, %19 : tensor<1x1xi64> loc(""("expanded_target"))
        %21 = npu.gather_elements %15, %20 {axis = 1} : tensor<1x1xf32> loc(""("input_gather_element"))
        %22 = npu.neg %21 : tensor<1x1xf32> loc(""("loss_NCdd"))
        %23 = npu.slice %22, %17, %18, %18 : tensor<1x1xf32> loc(""("loss_N1dd"))
        %24 = npu.squeeze %23, %19 : tensor<1xf32> loc(""("loss"))
        npu.yield %24
      } loc(""("output"))
      npu.yield %14, %13
    } loc(""(fused["loss", "log_prob"]))
    func.return %2, %3 : tensor<1xf32>, tensor<1x2xf32>
  }
  func.func @selu_example(%0: tensor<3xf32> {npu.name = "x"}) -> (tensor<3xf32> {npu.name = "y"}) attributes {onnx.name = "test_selu_example"} {
    %1 = npu.selu %0 {alpha = 2.0, gamma = 3.0} : tensor<3xf32> loc(""("y"))
    func.return %1 : tensor<3xf32>
  }
  func.func @sigmoid_example(%0: tensor<3xf32> {npu.name = "x"}) -> (tensor<3xf32> {npu.name = "y"}) attributes {onnx.name = "test_sigmoid_example"} {
    %1 = npu.sigmoid %0 : tensor<3xf32> loc(""("y"))
    func.return %1 : tensor<3xf32>
  }
  func.func @sin_example(%0: tensor<3xf32> {npu.name = "x"}) -> (tensor<3xf32> {npu.name = "y"}) attributes {onnx.name = "test_sin_example"} {
    %1 = npu.sin %0 : tensor<3xf32> loc(""("y"))
    func.return %1 : tensor<3xf32>
  }
  func.func @sinh_example(%0: tensor<3xf32> {npu.name = "x"}) -> (tensor<3xf32> {npu.name = "y"}) attributes {onnx.name = "test_sinh_example"} {
    %1 = npu.sinh %0 : tensor<3xf32> loc(""("y"))
    func.return %1 : tensor<3xf32>
  }
  func.func @softmax_example(%0: tensor<1x3xf32> {npu.name = "x"}) -> (tensor<1x3xf32> {npu.name = "y"}) attributes {onnx.name = "test_softmax_example"} {
    %1 = npu.softmax %0 : tensor<1x3xf32> loc(""("y"))
    func.return %1 : tensor<1x3xf32>
  }
  func.func @softplus_example(%0: tensor<3xf32> {npu.name = "x"}) -> (tensor<3xf32> {npu.name = "y"}) attributes {onnx.name = "test_softplus_example"} {
    %1 = npu.softplus %0 : tensor<3xf32> loc(""("y"))
    func.return %1 : tensor<3xf32>
  }
  func.func @softsign_example(%0: tensor<3xf32> {npu.name = "x"}) -> (tensor<3xf32> {npu.name = "y"}) attributes {onnx.name = "test_softsign_example"} {
    %1 = npu.composite %0 {op_type = "Softsign"} : tensor<3xf32> {
    ^bb0(%2: tensor<3xf32>):
      %3 = npu.constant dense<1.0> {onnx.constant_node} : tensor<f32> loc(""("One"))
      %4 = npu.cast_like %3, %2 : tensor<f32> loc(""("OneCast"))
      %5 = npu.abs %2 : tensor<3xf32> loc(""("AbsInput"))
      %6 = npu.add %4, %5 : tensor<3xf32> loc(""("OneAddAbsInput"))
      %7 = npu.div %2, %6 : tensor<3xf32> loc(""("output"))
      npu.yield %7
    } loc(""("y"))
    func.return %1 : tensor<3xf32>
  }
  func.func @sum_one_input(%0: tensor<3xf32> {npu.name = "data_0"}) -> (tensor<3xf32> {npu.name = "result"}) attributes {onnx.name = "test_sum_one_input"} {
    %1 = npu.sum %0 : tensor<3xf32> loc(""("result"))
    func.return %1 : tensor<3xf32>
  }
  func.func @tan_example(%0: tensor<3xf32> {npu.name = "x"}) -> (tensor<3xf32> {npu.name = "y"}) attributes {onnx.name = "test_tan_example"} {
    %1 = npu.tan %0 : tensor<3xf32> loc(""("y"))
    func.return %1 : tensor<3xf32>
  }
  func.func @tanh_example(%0: tensor<3xf32> {npu.name = "x"}) -> (tensor<3xf32> {npu.name = "y"}) attributes {onnx.name = "test_tanh_example"} {
    %1 = npu.tanh %0 : tensor<3xf32> loc(""("y"))
    func.return %1 : tensor<3xf32>
  }
  func.func @matmul_1d_1d(%0: tensor<3xf32> {npu.name = "a"}, %1: tensor<3xf32> {npu.name = "b"}) -> (tensor<f32> {npu.name = "c"}) attributes {onnx.name = "test_matmul_1d_1d"} {
    %2 = npu.mat_mul %0, %1 : tensor<f32> loc(""("c"))
    func.return %2 : tensor<f32>
  }
  func.func @hardmax_one_hot(%0: tensor<1x4xf32> {npu.name = "x"}) -> (tensor<1x4xf32> {npu.name = "y"}) attributes {onnx.name = "test_hardmax_one_hot"} {
    %1 = npu.hardmax %0 : tensor<1x4xf32> loc(""("y"))
    func.return %1 : tensor<1x4xf32>
  }
  func.func @averagepool_1d_dilations_same_lower(%0: tensor<1x1x6xf32> {npu.name = "x"}) -> (tensor<1x1x?xf32> {npu.name = "y", onnx.declared_type = tensor<1x1x3xf32>}) attributes {onnx.name = "test_averagepool_1d_dilations_same_lower"} {
    %1 = npu.average_pool %0 {auto_pad = "SAME_LOWER", dilations = [2], kernel_shape = [3], strides = [2]} : tensor<1x1x?xf32> loc(""("y"))
    func.return %1 : tensor<1x1x?xf32>
  }
  func.func @bitshift_left_int16(%0: tensor<3xi16> {npu.name = "x"}, %1: tensor<3xi16> {npu.name = "y"}) -> (tensor<3xi16> {npu.name = "z"}) attributes {onnx.name = "test_bitshift_left_int16"} {
    %2 = npu.bit_shift %0, %1 {direction = "LEFT"} : tensor<3xi16> loc(""("z"))
    func.return %2 : tensor<3xi16>
  }
  func.func @loop11(%0: tensor<i64> {npu.name = "trip_count"}, %1: tensor<i1> {npu.name = "cond"}, %2: tensor<1xf32> {npu.name = "y"}) -> (tensor<?xf32, #npu.dims<n2>> {npu.name = "res_y", onnx.declared_type = tensor<1xf32>}, tensor<?x?xf32, #npu.dims<n3, n4>> {npu.name = "res_scan", onnx.declared_type = tensor<5x1xf32>}) attributes {onnx.name = "test_loop11"} {
    %3, %4 = npu.loop %0, %1, %2 : tensor<?xf32, #npu.dims<n2>>, tensor<?x?xf32, #npu.dims<n3, n4>> {
    ^bb0(%5: tensor<i64>, %6: tensor<i1>, %7: tensor<?xf32, #npu.dims<n0>>):
      %8 = npu.identity %6 : tensor<i1> loc(""("cond_out"))
      %9 = npu.constant dense<[1.0, 2.0, 3.0, 4.0, 5.0]> {onnx.constant_node} : tensor<5xf32> loc(""("x"))
      %10 = npu.constant dense<1> {onnx.constant_node} : tensor<i64> loc(""("one"))
      %11 = npu.add %5, %10 : tensor<i64> loc(""("end"))
      %12 = npu.constant dense<[0]> : tensor<1xi64> loc("")
      %13 = npu.unsqueeze %5, %12 : tensor<1xi64> loc(""("slice_start"))
      %14 = npu.constant dense<[0]> : tensor<1xi64> loc("")
      %15 = npu.unsqueeze %11, %14 : tensor<1xi64> loc(""("slice_end"))
      %16 = npu.slice %9, %13, %15 : tensor<?xf32, #npu.dims<n1>> loc(""("slice_out"))
      %17 = npu.add %7, %16 : tensor<?xf32, #npu.dims<broadcast(n0, n1)>> loc(""("y_out"))
      %18 = npu.identity %17 : tensor<?xf32, #npu.dims<broadcast(n0, n1)>> loc(""("scan_out"))
      npu.yield %8, %17, %18 {onnx.name = "loop_body", onnx.inputs = ["iter_count", "cond_in", "y_in"]}
    } loc(""(fused["res_y", "res_scan"]))
    func.return %3, %4 : tensor<?xf32, #npu.dims<n2>>, tensor<?x?xf32, #npu.dims<n3, n4>>
  }
  func.func @reduce_l1_empty_set(%0: tensor<2x0x4xf32> {npu.name = "data"}, %1: tensor<1xi64> {npu.name = "axes"}) -> (tensor<?x?x?xf32, #npu.dims<n0, n1, n2>> {npu.name = "reduced", onnx.declared_type = tensor<2x1x4xf32>}) attributes {onnx.name = "test_reduce_l1_empty_set"} {
    %2 = npu.reduce_l1 %0, %1 {keepdims = true, noop_with_empty_axes = false} : tensor<?x?x?xf32, #npu.dims<n0, n1, n2>> loc(""("reduced"))
    func.return %2 : tensor<?x?x?xf32, #npu.dims<n0, n1, n2>>
  }
  func.func @reduce_l2_empty_set(%0: tensor<2x0x4xf32> {npu.name = "data"}, %1: tensor<1xi64> {npu.name = "axes"}) -> (tensor<?x?x?xf32, #npu.dims<n0, n1, n2>> {npu.name = "reduced", onnx.declared_type = tensor<2x1x4xf32>}) attributes {onnx.name = "test_reduce_l2_empty_set"} {
    %2 = npu.reduce_l2 %0, %1 {keepdims = true, noop_with_empty_axes = false} : tensor<?x?x?xf32, #npu.dims<n0, n1, n2>> loc(""("reduced"))
    func.return %2 : tensor<?x?x?xf32, #npu.dims<n0, n1, n2>>
  }
  func.func @reduce_log_sum_empty_set(%0: tensor<2x0x4xf32> {npu.name = "data"}, %1: tensor<1xi64> {npu.name = "axes"}) -> (tensor<?x?x?xf32, #npu.dims<n0, n1, n2>> {npu.name = "reduced", onnx.declared_type = tensor<2x1x4xf32>}) attributes {onnx.name = "test_reduce_log_sum_empty_set"} {
    %2 = npu.reduce_log_sum %0, %1 {keepdims = true, noop_with_empty_axes = false} : tensor<?x?x?xf32, #npu.dims<n0, n1, n2>> loc(""("reduced"))
    func.return %2 : tensor<?x?x?xf32, #npu.dims<n0, n1, n2>>
  }
  func.func @reduce_log_sum_exp_empty_set(%0: tensor<2x0x4xf32> {npu.name = "data"}, %1: tensor<1xi64> {npu.name = "axes"}) -> (tensor<?x?x?xf32, #npu.dims<n0, n1, n2>> {npu.name = "reduced", onnx.declared_type = tensor<2x1x4xf32>}) attributes {onnx.name = "test_reduce_log_sum_exp_empty_set"} {
    %2 = npu.reduce_log_sum_exp %0, %1 {keepdims = true, noop_with_empty_axes = false} : tensor<?x?x?xf32, #npu.dims<n0, n1, n2>> loc(""("reduced"))
    func.return %2 : tensor<?x?x?xf32, #npu.dims<n0, n1, n2>>
  }
  func.func @reduce_max_empty_set(%0: tensor<2x0x4xf32> {npu.name = "data"}, %1: tensor<1xi64> {npu.name = "axes"}) -> (tensor<?x?x?xf32, #npu.dims<n0, n1, n2>> {npu.name = "reduced", onnx.declared_type = tensor<2x1x4xf32>}) attributes {onnx.name = "test_reduce_max_empty_set"} {
    %2 = npu.reduce_max %0, %1 {keepdims = true, noop_with_empty_axes = false} : tensor<?x?x?xf32, #npu.dims<n0, n1, n2>> loc(""("reduced"))
    func.return %2 : tensor<?x?x?xf32, #npu.dims<n0, n1, n2>>
  }
  func.func @reduce_min_empty_set(%0: tensor<2x0x4xf32> {npu.name = "data"}, %1: tensor<1xi64> {npu.name = "axes"}) -> (tensor<?x?x?xf32, #npu.dims<n0, n1, n2>> {npu.name = "reduced", onnx.declared_type = tensor<2x1x4xf32>}) attributes {onnx.name = "test_reduce_min_empty_set"} {
    %2 = npu.reduce_min %0, %1 {keepdims = true, noop_with_empty_axes = false} : tensor<?x?x?xf32, #npu.dims<n0, n1, n2>> loc(""("reduced"))
    func.return %2 : tensor<?x?x?xf32, #npu.dims<n0, n1, n2>>
  }
  func.func @reduce_sum_square_empty_set(%0: tensor<2x0x4xf32> {npu.name = "data"}, %1: tensor<1xi64> {npu.name = "axes"}) -> (tensor<?x?x?xf32, #npu.dims<n0, n1, n2>> {npu.name = "reduced", onnx.declared_type = tensor<2x1x4xf32>}) attributes {onnx.name = "test_reduce_sum_square_empty_set"} {
    %2 = npu.reduce_sum_square %0, %1 {keepdims = true, noop_with_empty_axes = false} : tensor<?x?x?xf32, #npu.dims<n0, n1, n2>> loc(""("reduced"))
    func.return %2 : tensor<?x?x?xf32, #npu.dims<n0, n1, n2>>
  }
  func.func @dequantizelinear(%0: tensor<4xui8> {npu.name = "x"}, %1: tensor<f32> {npu.name = "x_scale"}, %2: tensor<ui8> {npu.name = "x_zero_point"}) -> (tensor<4xf32> {npu.name = "y"}) attributes {onnx.name = "test_dequantizelinear"} {
    %3 = npu.dequantize_linear %0, %1, %2 {output_dtype = 0} : tensor<4xf32> loc(""("y"))
    func.return %3 : tensor<4xf32>
  }
  func.func @gathernd_example_int32(%0: tensor<2x2xi32> {npu.name = "data"}, %1: tensor<2x2xi64> {npu.name = "indices"}) -> (tensor<2xi32> {npu.name = "output"}) attributes {onnx.name = "test_gathernd_example_int32"} {
    %2 = npu.gather_nd %0, %1 : tensor<2xi32> loc(""("output"))
    func.return %2 : tensor<2xi32>
  }
  func.func @globalaveragepool_precomputed(%0: tensor<1x1x3x3xf32> {npu.name = "x"}) -> (tensor<1x1x1x1xf32> {npu.name = "y"}) attributes {onnx.name = "test_globalaveragepool_precomputed"} {
    %1 = npu.global_average_pool %0 : tensor<1x1x1x1xf32> loc(""("y"))
    func.return %1 : tensor<1x1x1x1xf32>
  }
  func.func @globalmaxpool_precomputed(%0: tensor<1x1x3x3xf32> {npu.name = "x"}) -> (tensor<1x1x1x1xf32> {npu.name = "y"}) attributes {onnx.name = "test_globalmaxpool_precomputed"} {
    %1 = npu.global_max_pool %0 : tensor<1x1x1x1xf32> loc(""("y"))
    func.return %1 : tensor<1x1x1x1xf32>
  }
  func.func @lrn_float16_large_values(%0: tensor<1x5x1x1xf16> {npu.name = "x"}) -> (tensor<1x5x1x1xf16> {npu.name = "y"}) attributes {onnx.name = "test_lrn_float16_large_values"} {
    %1 = npu.lrn %0 {size = 5} : tensor<1x5x1x1xf16> loc(""("y"))
    func.return %1 : tensor<1x5x1x1xf16>
  }
  func.func @resize_downsample_scales_linear_half_pixel_symmetric(%0: tensor<1x1x1x4xf32> {npu.name = "X"}, %1: tensor<4xf32> {npu.name = "scales"}) -> (tensor<?x?x?x?xf32, #npu.dims<n0, n1, n2, n3>> {npu.name = "Y", onnx.declared_type = tensor<1x1x1x2xf32>}) attributes {onnx.name = "test_resize_downsample_scales_linear_half_pixel_symmetric"} {
    %2 = npu.resize %0, none, %1 {coordinate_transformation_mode = "half_pixel_symmetric", mode = "linear"} : tensor<?x?x?x?xf32, #npu.dims<n0, n1, n2, n3>> loc(""("Y"))
    func.return %2 : tensor<?x?x?x?xf32, #npu.dims<n0, n1, n2, n3>>
  }
  func.func @compress_1(%0: tensor<3x2xf32> {npu.name = "input"}, %1: tensor<2xi1> {npu.name = "condition"}) -> (tensor<3x?xf32, #npu.dims<n0>> {npu.name = "output", onnx.declared_type = tensor<3x1xf32>}) attributes {onnx.name = "test_compress_1"} {
    %2 = npu.compress %0, %1 {axis = 1} : tensor<3x?xf32, #npu.dims<n0>> loc(""("output"))
    func.return %2 : tensor<3x?xf32, #npu.dims<n0>>
  }
  func.func @cumprod_1d(%0: tensor<5xf64> {npu.name = "x"}, %1: tensor<i32> {npu.name = "axis"}) -> (tensor<5xf64> {npu.name = "y"}) attributes {onnx.name = "test_cumprod_1d"} {
    %2 = npu.cum_prod %0, %1 : tensor<5xf64> loc(""("y"))
    func.return %2 : tensor<5xf64>
  }
  func.func @cumprod_1d_exclusive(%0: tensor<5xf64> {npu.name = "x"}, %1: tensor<i32> {npu.name = "axis"}) -> (tensor<5xf64> {npu.name = "y"}) attributes {onnx.name = "test_cumprod_1d_exclusive"} {
    %2 = npu.cum_prod %0, %1 {exclusive = true} : tensor<5xf64> loc(""("y"))
    func.return %2 : tensor<5xf64>
  }
  func.func @cumprod_1d_reverse(%0: tensor<5xf64> {npu.name = "x"}, %1: tensor<i32> {npu.name = "axis"}) -> (tensor<5xf64> {npu.name = "y"}) attributes {onnx.name = "test_cumprod_1d_reverse"} {
    %2 = npu.cum_prod %0, %1 {reverse = true} : tensor<5xf64> loc(""("y"))
    func.return %2 : tensor<5xf64>
  }
  func.func @cumsum_1d(%0: tensor<5xf64> {npu.name = "x"}, %1: tensor<i32> {npu.name = "axis"}) -> (tensor<5xf64> {npu.name = "y"}) attributes {onnx.name = "test_cumsum_1d"} {
    %2 = npu.cum_sum %0, %1 : tensor<5xf64> loc(""("y"))
    func.return %2 : tensor<5xf64>
  }
  func.func @cumsum_1d_exclusive(%0: tensor<5xf64> {npu.name = "x"}, %1: tensor<i32> {npu.name = "axis"}) -> (tensor<5xf64> {npu.name = "y"}) attributes {onnx.name = "test_cumsum_1d_exclusive"} {
    %2 = npu.cum_sum %0, %1 {exclusive = true} : tensor<5xf64> loc(""("y"))
    func.return %2 : tensor<5xf64>
  }
  func.func @cumsum_1d_reverse(%0: tensor<5xf64> {npu.name = "x"}, %1: tensor<i32> {npu.name = "axis"}) -> (tensor<5xf64> {npu.name = "y"}) attributes {onnx.name = "test_cumsum_1d_reverse"} {
    %2 = npu.cum_sum %0, %1 {reverse = true} : tensor<5xf64> loc(""("y"))
    func.return %2 : tensor<5xf64>
  }
  func.func @top_k_same_values(%0: tensor<4xi64> {npu.name = "x"}, %1: tensor<1xi64> {npu.name = "k"}) -> (tensor<?xi64, #npu.dims<n0>> {npu.name = "values", onnx.declared_type = tensor<3xi64>}, tensor<?xi64, #npu.dims<n0>> {npu.name = "indices", onnx.declared_type = tensor<3xi64>}) attributes {onnx.name = "test_top_k_same_values"} {
    %2, %3 = npu.top_k %0, %1 {axis = 0} : tensor<?xi64, #npu.dims<n0>>, tensor<?xi64, #npu.dims<n0>> loc(""(fused["values", "indices"]))
    func.return %2, %3 : tensor<?xi64, #npu.dims<n0>>, tensor<?xi64, #npu.dims<n0>>
  }
  func.func @causal_conv_with_state_dilated_d3_l2_k1(%0: tensor<1x2x2xf32> {npu.name = "input"}, %1: tensor<2x1x1xf32> {npu.name = "weight"}, %2: tensor<2xf32> {npu.name = "bias"}) -> (tensor<1x2x2xf32> {npu.name = "output"}, tensor<1x2x0xf32> {npu.name = "present_state"}) attributes {onnx.name = "test_causal_conv_with_state_dilated_d3_l2_k1"} {
    %3, %4 = npu.composite %0, %1, %2 {op_type = "CausalConvWithState", parameters = {activation = "swish", dilation = 3 : i64}} : tensor<1x2x2xf32>, tensor<1x2x0xf32> {
    ^bb0(%5: tensor<1x2x2xf32>, %6: tensor<2x1x1xf32>, %7: tensor<2xf32>):
      %8 = npu.constant dense<[1]> {onnx.constant_node} : tensor<1xi64> loc(""("One1D"))
      %9 = npu.constant dense<[3]> {onnx.constant_node} : tensor<1xi64> loc(""("Dilation"))
      %10 = npu.shape %6 {start = 2, end = 3} : tensor<1xi64> loc(""("KernelSize"))
      %11 = npu.sub %10, %8 : tensor<1xi64> loc(""("Km1"))
      %12 = npu.mul %11, %9 : tensor<1xi64> loc(""("History"))
      %13 = npu.shape %5 {start = 0, end = 2} : tensor<2xi64> loc(""("BatchChannels"))
      %14 = npu.concat %13, %12 {axis = 0} : tensor<3xi64> loc(""("ZeroPadShape"))
      %15 = npu.constant_of_shape %14 : tensor<1x2x0xf32> loc(""("ZeroPad"))
      %16 = npu.cast_like %15, %5 : tensor<1x2x0xf32> loc(""("ZeroPadCast"))
      %17 = npu.concat %16, %5 {axis = 2} : tensor<1x2x2xf32> loc(""("PaddedInput"))
      %18 = npu.shape %5 {start = 0, end = 2} : tensor<2xi64> loc(""("BatchChannelsConv"))
      %19 = npu.concat %18, %8 {axis = 0} : tensor<3xi64> loc(""("ExtraShape"))
      %20 = npu.constant_of_shape %19 : tensor<1x2x1xf32> loc(""("ExtraZero"))
      %21 = npu.cast_like %20, %5 : tensor<1x2x1xf32> loc(""("Extra"))
      %22 = npu.concat %17, %21 {axis = 2} : tensor<1x2x3xf32> loc(""("ConvInput"))
      %23 = npu.conv %22, %6, %7 {dilations = [3], group = 2} : tensor<1x2x3xf32> loc(""("ConvAll"))
      %24 = npu.constant dense<[0]> {onnx.constant_node} : tensor<1xi64> loc(""("Zero1D"))
      %25 = npu.constant dense<[2]> {onnx.constant_node} : tensor<1xi64> loc(""("SliceAxes"))
      %26 = npu.shape %5 {start = 2, end = 3} : tensor<1xi64> loc(""("InputLength"))
      %27 = npu.slice %23, %24, %26, %25 : tensor<1x2x2xf32> loc(""("ConvOut"))
      %28 = npu.cast %27 : tensor<1x2x2xf32> loc(""("ConvOutFloat"))
      %29 = npu.sigmoid %28 : tensor<1x2x2xf32> loc(""("ConvSigmoid"))
      %30 = npu.mul %28, %29 : tensor<1x2x2xf32> loc(""("MulOutFloat"))
      %31 = npu.cast_like %30, %27 : tensor<1x2x2xf32> loc(""("output"))
      %32 = npu.shape %17 {start = 2, end = 3} : tensor<1xi64> loc(""("PadLen"))
      %33 = npu.sub %32, %12 : tensor<1xi64> loc(""("StartIdx"))
      %34 = npu.slice %17, %33, %32, %25 : tensor<1x2x0xf32> loc(""("present_state"))
      npu.yield %31, %34
    } loc(""(fused["output", "present_state"]))
    func.return %3, %4 : tensor<1x2x2xf32>, tensor<1x2x0xf32>
  }
  func.func @isinf_negative(%0: tensor<6xf32> {npu.name = "x"}) -> (tensor<6xi1> {npu.name = "y"}) attributes {onnx.name = "test_isinf_negative"} {
    %1 = npu.is_inf %0 {detect_positive = 0} : tensor<6xi1> loc(""("y"))
    func.return %1 : tensor<6xi1>
  }
  func.func @isinf_positive(%0: tensor<6xf32> {npu.name = "x"}) -> (tensor<6xi1> {npu.name = "y"}) attributes {onnx.name = "test_isinf_positive"} {
    %1 = npu.is_inf %0 {detect_negative = 0} : tensor<6xi1> loc(""("y"))
    func.return %1 : tensor<6xi1>
  }
  func.func @resize_downsample_sizes_nearest_not_larger(%0: tensor<1x1x2x4xf32> {npu.name = "X"}, %1: tensor<2xi64> {npu.name = "sizes"}) -> (tensor<1x1x?x?xf32, #npu.dims<n0, n1>> {npu.name = "Y", onnx.declared_type = tensor<1x1x1x2xf32>}) attributes {onnx.name = "test_resize_downsample_sizes_nearest_not_larger"} {
    %2 = npu.resize %0, none, none, %1 {axes = [2, 3], keep_aspect_ratio_policy = "not_larger", mode = "nearest"} : tensor<1x1x?x?xf32, #npu.dims<n0, n1>> loc(""("Y"))
    func.return %2 : tensor<1x1x?x?xf32, #npu.dims<n0, n1>>
  }
  func.func @scatter_elements_mean_integer(%0: tensor<3xi64> {npu.name = "data"}, %1: tensor<3xi64> {npu.name = "indices"}, %2: tensor<3xi64> {npu.name = "updates"}) -> (tensor<3xi64> {npu.name = "y"}) attributes {onnx.name = "test_scatter_elements_mean_integer"} {
    %3 = npu.scatter_elements %0, %1, %2 {reduction = "mean"} : tensor<3xi64> loc(""("y"))
    func.return %3 : tensor<3xi64>
  }
  func.func @split_equal_parts_1d_opset13(%0: tensor<6xf32> {npu.name = "input"}) -> (tensor<2xf32> {npu.name = "output_1"}, tensor<2xf32> {npu.name = "output_2"}, tensor<2xf32> {npu.name = "output_3"}) attributes {onnx.name = "test_split_equal_parts_1d_opset13"} {
    %1, %2, %3 = npu.split %0 {axis = 0} : tensor<2xf32>, tensor<2xf32>, tensor<2xf32> loc(""(fused["output_1", "output_2", "output_3"]))
    func.return %1, %2, %3 : tensor<2xf32>, tensor<2xf32>, tensor<2xf32>
  }
  func.func @split_equal_parts_1d_opset18(%0: tensor<6xf32> {npu.name = "input"}) -> (tensor<2xf32> {npu.name = "output_1"}, tensor<2xf32> {npu.name = "output_2"}, tensor<2xf32> {npu.name = "output_3"}) attributes {onnx.name = "test_split_equal_parts_1d_opset18"} {
    %1, %2, %3 = npu.split %0 {axis = 0, num_outputs = 3} : tensor<2xf32>, tensor<2xf32>, tensor<2xf32> loc(""(fused["output_1", "output_2", "output_3"]))
    func.return %1, %2, %3 : tensor<2xf32>, tensor<2xf32>, tensor<2xf32>
  }
  func.func @reduce_mean_default_axes_keepdims_example(%0: tensor<3x2x2xf32> {npu.name = "data"}, %1: tensor<0xi64> {npu.name = "axes"}) -> (tensor<1x1x1xf32> {npu.name = "reduced"}) attributes {onnx.name = "test_reduce_mean_default_axes_keepdims_example"} {
    %2 = npu.reduce_mean %0, %1 {keepdims = true} : tensor<1x1x1xf32> loc(""("reduced"))
    func.return %2 : tensor<1x1x1xf32>
  }
  func.func @dynamicquantizelinear(%0: tensor<6xf32> {npu.name = "x"}) -> (tensor<6xui8> {npu.name = "y"}, tensor<f32> {npu.name = "y_scale"}, tensor<ui8> {npu.name = "y_zero_point"}) attributes {onnx.name = "test_dynamicquantizelinear"} {
    %1, %2, %3 = npu.dynamic_quantize_linear %0 : tensor<6xui8>, tensor<f32>, tensor<ui8> loc(""(fused["y", "y_scale", "y_zero_point"]))
    func.return %1, %2, %3 : tensor<6xui8>, tensor<f32>, tensor<ui8>
  }
  func.func @gathernd_example_int32_batch_dim1(%0: tensor<2x2x2xi32> {npu.name = "data"}, %1: tensor<2x1xi64> {npu.name = "indices"}) -> (tensor<2x2xi32> {npu.name = "output"}) attributes {onnx.name = "test_gathernd_example_int32_batch_dim1"} {
    %2 = npu.gather_nd %0, %1 {batch_dims = 1} : tensor<2x2xi32> loc(""("output"))
    func.return %2 : tensor<2x2xi32>
  }
  func.func @quantizelinear(%0: tensor<6xf32> {npu.name = "x"}, %1: tensor<f32> {npu.name = "y_scale"}, %2: tensor<ui8> {npu.name = "y_zero_point"}) -> (tensor<6xui8> {npu.name = "y"}) attributes {onnx.name = "test_quantizelinear"} {
    %3 = npu.quantize_linear %0, %1, %2 {saturate = true, precision = 0} : tensor<6xui8> loc(""("y"))
    func.return %3 : tensor<6xui8>
  }
  func.func @scatter_elements_with_axis(%0: tensor<1x5xf32> {npu.name = "data"}, %1: tensor<1x2xi64> {npu.name = "indices"}, %2: tensor<1x2xf32> {npu.name = "updates"}) -> (tensor<1x5xf32> {npu.name = "y"}) attributes {onnx.name = "test_scatter_elements_with_axis"} {
    %3 = npu.scatter_elements %0, %1, %2 {axis = 1} : tensor<1x5xf32> loc(""("y"))
    func.return %3 : tensor<1x5xf32>
  }
  func.func @scatternd_max_with_element_indices(%0: tensor<2x2xf32> {npu.name = "data"}, %1: tensor<2x2xi64> {npu.name = "indices"}, %2: tensor<2xf32> {npu.name = "updates"}) -> (tensor<2x2xf32> {npu.name = "y"}) attributes {onnx.name = "test_scatternd_max_with_element_indices"} {
    %3 = npu.scatter_nd %0, %1, %2 {reduction = "max"} : tensor<2x2xf32> loc(""("y"))
    func.return %3 : tensor<2x2xf32>
  }
  func.func @averagepool_2d_ceil_last_window_starts_on_pad(%0: tensor<1x3x2x2xf32> {npu.name = "x"}) -> (tensor<1x3x1x1xf32> {npu.name = "y"}) attributes {onnx.name = "test_averagepool_2d_ceil_last_window_starts_on_pad"} {
    %1 = npu.average_pool %0 {kernel_shape = [3, 3], pads = [1, 1, 1, 1], strides = [3, 3], ceil_mode = true, count_include_pad = true} : tensor<1x3x1x1xf32> loc(""("y"))
    func.return %1 : tensor<1x3x1x1xf32>
  }
  func.func @instancenorm_example(%0: tensor<1x2x1x3xf32> {npu.name = "x"}, %1: tensor<2xf32> {npu.name = "s"}, %2: tensor<2xf32> {npu.name = "bias"}) -> (tensor<1x2x1x3xf32> {npu.name = "y"}) attributes {onnx.name = "test_instancenorm_example"} {
    %3 = npu.instance_normalization %0, %1, %2 : tensor<1x2x1x3xf32> loc(""("y"))
    func.return %3 : tensor<1x2x1x3xf32>
  }
  func.func @convinteger_without_padding(%0: tensor<1x1x3x3xui8> {npu.name = "x"}, %1: tensor<1x1x2x2xui8> {npu.name = "w"}, %2: tensor<ui8> {npu.name = "x_zero_point"}) -> (tensor<1x1x2x2xi32> {npu.name = "y"}) attributes {onnx.name = "test_convinteger_without_padding"} {
    %3 = npu.conv_integer %0, %1, %2 {auto_pad = "NOTSET", dilations = [], kernel_shape = [], strides = [], group = 1} : tensor<1x1x2x2xi32> loc(""("y"))
    func.return %3 : tensor<1x1x2x2xi32>
  }
  func.func @mod_float16_mixed_sign_fmod_0(%0: tensor<6xf16> {npu.name = "x"}, %1: tensor<6xf16> {npu.name = "y"}) -> (tensor<6xf16> {npu.name = "z"}) attributes {onnx.name = "test_mod_float16_mixed_sign_fmod_0"} {
    %2 = npu.mod %0, %1 {fmod = 0} : tensor<6xf16> loc(""("z"))
    func.return %2 : tensor<6xf16>
  }
  func.func @convtranspose_1d(%0: tensor<1x1x3xf32> {npu.name = "X"}, %1: tensor<1x2x3xf32> {npu.name = "W"}) -> (tensor<1x2x5xf32> {npu.name = "Y"}) attributes {onnx.name = "test_convtranspose_1d"} {
    %2 = npu.conv_transpose %0, %1 : tensor<1x2x5xf32> loc(""("Y"))
    func.return %2 : tensor<1x2x5xf32>
  }
  func.func @attention_bidirectional_window(%0: tensor<1x1x5x1xf32> {npu.name = "Q"}, %1: tensor<1x1x5x1xf32> {npu.name = "K"}, %2: tensor<1x1x5x1xf32> {npu.name = "V"}) -> (tensor<1x1x5x1xf32> {npu.name = "Y"}) attributes {onnx.name = "test_attention_bidirectional_window"} {
    %3 = npu.composite %0, %1, %2 {op_type = "Attention", parameters = {left_window_size = 1 : i64, right_window_size = 2 : i64}} : tensor<1x1x5x1xf32> {
    ^bb0(%4: tensor<1x1x5x1xf32>, %5: tensor<1x1x5x1xf32>, %6: tensor<1x1x5x1xf32>):
      %7 = npu.shape %4 {start = 0, end = 1} : tensor<1xi64> loc(""("BatchSize"))
      %8 = npu.shape %4 {start = -2, end = -1} : tensor<1xi64> loc(""("QSeqLen"))
      %9 = npu.shape %5 {start = -2, end = -1} : tensor<1xi64> loc(""("KVSeqLen"))
      %10 = npu.identity %4 : tensor<1x1x5x1xf32> loc(""("QReshaped"))
      %11 = npu.identity %5 : tensor<1x1x5x1xf32> loc(""("KReshaped"))
      %12 = npu.identity %6 : tensor<1x1x5x1xf32> loc(""("VReshaped"))
      %13 = npu.shape %10 {start = 1, end = 2} : tensor<1xi64> loc(""("QNumHeads"))
      %14 = npu.shape %11 {start = 1, end = 2} : tensor<1xi64> loc(""("KVNumHeads"))
      %15 = npu.shape %10 {start = 3, end = 4} : tensor<1xi64> loc(""("QKHeadSize"))
      %16 = npu.cast %15 : tensor<1xf32> loc(""("QKHeadSizeF"))
      %17 = npu.shape %12 {start = 3, end = 4} : tensor<1xi64> loc(""("VHeadSize"))
      %18 = npu.sqrt %16 : tensor<1xf32> loc(""("SqrtHeadSize"))
      %19 = npu.constant dense<[1]> {onnx.constant_node} : tensor<1xi64> loc(""("One1D"))
      %20 = npu.constant dense<[-1]> {onnx.constant_node} : tensor<1xi64> loc(""("NegOne1D"))
      %21 = npu.constant dense<[1.0]> {onnx.constant_node} : tensor<1xf32> loc(""("One1DF"))
      %22 = npu.constant dense<[0]> {onnx.constant_node} : tensor<1xi64> loc(""("Zero1D"))
      %23 = npu.div %21, %18 : tensor<1xf32> loc(""("CalculatedScale"))
      %24 = npu.constant dense<1.0> {onnx.constant_node} : tensor<f32> loc(""("ScaleF"))
      %25 = npu.identity %23 : tensor<1xf32> loc(""("ScaleFactor"))
      %26 = npu.sqrt %25 : tensor<1xf32> loc(""("ScaleFactorSqrt"))
      %27 = npu.cast %26 : tensor<1xf32> loc(""("ScaleFactorF"))
      %28 = npu.identity %11 : tensor<1x1x5x1xf32> loc(""("PresentKey"))
      %29 = npu.constant dense<[0]> {onnx.constant_node} : tensor<1xi64> loc(""("PastKVSeqLen"))
      %30 = npu.identity %12 : tensor<1x1x5x1xf32> loc(""("PresentValue"))
      %31 = npu.shape %28 {start = -2, end = -1} : tensor<1xi64> loc(""("NewKVSeqLen"))
      %32 = npu.concat %8, %31 {axis = 0} : tensor<2xi64> loc(""("AttnBiasShape"))
      %33 = npu.constant dense<[0xFF800000]> {onnx.constant_node} : tensor<1xf32> loc(""("FloatNegInf"))
      %34 = npu.constant dense<[0.0]> {onnx.constant_node} : tensor<1xf32> loc(""("ScalarZero"))
      %35 = npu.constant_of_shape %32 : tensor<5x5xf32> loc(""("AttnBias"))
      %36 = npu.identity %35 : tensor<5x5xf32> loc(""("AttnBiasCausalOrNot"))
      %37 = npu.constant dense<[0]> {onnx.constant_node} : tensor<1xi64> loc(""("WinZero"))
      %38 = npu.constant dense<[1]> {onnx.constant_node} : tensor<1xi64> loc(""("WinOne"))
      %39 = npu.squeeze %37, %37 : tensor<i64> loc(""("WinZeroNoDim"))
      %40 = npu.squeeze %38, %37 : tensor<i64> loc(""("WinOneNoDim"))
      %41 = npu.squeeze %8, %37 : tensor<i64> loc(""("WinSeqLen"))
      %42 = npu.squeeze %31, %37 : tensor<i64> loc(""("WinTotalSeqLen"))
      %43 = npu.range %39, %41, %40 : tensor<5xi64> loc(""("WinRangeRow"))
      %44 = npu.range %39, %42, %40 : tensor<5xi64> loc(""("WinRangeCol"))
      %45 = npu.constant dense<[1]> {onnx.constant_node} : tensor<1xi64> loc(""("LeftWindowSize"))
      %46 = npu.squeeze %45, %37 : tensor<i64> loc(""("LeftWindowSizeNoDim"))
      %47 = npu.constant dense<[2]> {onnx.constant_node} : tensor<1xi64> loc(""("RightWindowSize"))
      %48 = npu.squeeze %47, %37 : tensor<i64> loc(""("RightWindowSizeNoDim"))
      %49 = npu.unsqueeze %43, %38 : tensor<5x1xi64> loc(""("WinRow2D"))
      %50 = npu.unsqueeze %44, %37 : tensor<1x5xi64> loc(""("WinCol2D"))
      %51 = npu.add %49, %29 : tensor<5x1xi64> loc(""("WinAbsPos"))
      %52 = npu.sub %51, %50 : tensor<5x5xi64> loc(""("WinDiff"))
      %53 = npu.less_or_equal %52, %46 : tensor<5x5xi1> loc(""("WinLeftOk"))
      %54 = npu.neg %52 : tensor<5x5xi64> loc(""("WinRightDiff"))
      %55 = npu.less_or_equal %54, %48 : tensor<5x5xi1> loc(""("WinRightOk"))
      %56 = npu.and %53, %55 : tensor<5x5xi1> loc(""("WinOk"))
      %57 = npu.where %56, %34, %33 : tensor<5x5xf32> loc(""("WinMaskFloat"))
      %58 = npu.cast_like %57, %36 : tensor<5x5xf32> loc(""("WinMask"))
      %59 = npu.add %36, %58 : tensor<5x5xf32> loc(""("AttnBiasCausalWindow"))
      %60 = npu.identity %59 : tensor<5x5xf32> loc(""("AttnBiasCausalPad"))
      %61 = npu.cast %60 : tensor<5x5xf32> loc(""("AttnBiasT"))
      %62 = npu.equal %13, %14 : tensor<1xi1> loc(""("NGQACond1"))
      %63 = npu.not %62 : tensor<1xi1> loc(""("GQACond1"))
      %64 = npu.div %13, %14 : tensor<1xi64> loc(""("DivNumHeads"))
      %65 = npu.cast %64 : tensor<1xi64> loc(""("IDivNumHeads"))
      %66 = npu.mod %13, %14 : tensor<1xi64> loc(""("RemainderNumHeads"))
      %67 = npu.equal %66, %22 : tensor<1xi1> loc(""("GQACond2"))
      %68 = npu.and %63, %67 : tensor<1xi1> loc(""("GQACond"))
      %69 = npu.where %68, %65, %19 : tensor<1xi64> loc(""("InterleaveDim"))
      %70 = npu.constant dense<[2]> {onnx.constant_node} : tensor<1xi64> loc(""("Two1D"))
      %71 = npu.unsqueeze %28, %70 : tensor<1x1x1x5x1xf32> loc(""("KUnsqueezed"))
      %72 = npu.unsqueeze %30, %70 : tensor<1x1x1x5x1xf32> loc(""("VUnsqueezed"))
      %73 = npu.concat %7, %14, %69, %31, %15 {axis = 0} : tensor<5xi64> loc(""("KExpandShape"))
      %74 = npu.expand %71, %73 : tensor<1x1x1x5x1xf32> loc(""("KExpanded"))
      %75 = npu.concat %7, %14, %69, %31, %17 {axis = 0} : tensor<5xi64> loc(""("VExpandShape"))
      %76 = npu.expand %72, %75 : tensor<1x1x1x5x1xf32> loc(""("VExpanded"))
      %77 = npu.concat %7, %13, %31, %15 {axis = 0} : tensor<4xi64> loc(""("KAttentionShape"))
      %78 = npu.concat %7, %13, %31, %17 {axis = 0} : tensor<4xi64> loc(""("VAttentionShape"))
      %79 = npu.reshape %74, %77 : tensor<1x1x5x1xf32> loc(""("KAttentionInput"))
      %80 = npu.reshape %76, %78 : tensor<1x1x5x1xf32> loc(""("VAttentionInput"))
      %81 = npu.transpose %79 {perm = [0, 1, 3, 2]} : tensor<1x1x1x5xf32> loc(""("KTranspose"))
      %82 = npu.mul %10, %27 : tensor<1x1x5x1xf32> loc(""("QScaled"))
      %83 = npu.mul %81, %27 : tensor<1x1x1x5xf32> loc(""("KScaled"))
      %84 = npu.mat_mul %82, %83 : tensor<1x1x5x5xf32> loc(""("QKAttnWeight"))
      %85 = npu.cast %84 : tensor<1x1x5x5xf32> loc(""("QKAttnCast"))
      %86 = npu.add %85, %61 : tensor<1x1x5x5xf32> loc(""("QKAttnWeightSoftcap"))
      %87 = npu.cast %86 : tensor<1x1x5x5xf32> loc(""("SoftmaxCast"))
      %88 = npu.softmax %87 : tensor<1x1x5x5xf32> loc(""("AttnWeightSoftmax"))
      %89 = npu.cast %88 : tensor<1x1x5x5xf32> loc(""("SoftmaxOut"))
      %90 = npu.constant dense<[-1]> {onnx.constant_node} : tensor<1xi64> loc(""("BiasRowMaxAxes"))
      %91 = npu.reduce_max %61, %90 : tensor<5x1xf32> loc(""("BiasRowMax"))
      %92 = npu.cast_like %33, %61 : tensor<1xf32> loc(""("FloatNegInfT"))
      %93 = npu.equal %91, %92 : tensor<5x1xi1> loc(""("RowAllMasked"))
      %94 = npu.cast_like %34, %89 : tensor<1xf32> loc(""("ZeroProbT"))
      %95 = npu.where %93, %94, %89 : tensor<1x1x5x5xf32> loc(""("SoftmaxOutSafe"))
      %96 = npu.mat_mul %95, %80 : tensor<1x1x5x1xf32> loc(""("YPreReshape"))
      %97 = npu.identity %96 : tensor<1x1x5x1xf32> loc(""("Y"))
      npu.yield %97
    } loc(""("Y"))
    func.return %3 : tensor<1x1x5x1xf32>
  }
  func.func @lppool_2d_dilations(%0: tensor<1x1x4x4xf32> {npu.name = "x"}) -> (tensor<1x1x2x2xf32> {npu.name = "y"}) attributes {onnx.name = "test_lppool_2d_dilations"} {
    %1 = npu.lp_pool %0 {auto_pad = "NOTSET", dilations = [2, 2], kernel_shape = [2, 2], pads = [], strides = [1, 1], ceil_mode = false, p = 2} : tensor<1x1x2x2xf32> loc(""("y"))
    func.return %1 : tensor<1x1x2x2xf32>
  }
  func.func @maxpool_2d_dilations(%0: tensor<1x1x4x4xf32> {npu.name = "x"}) -> (tensor<1x1x2x2xf32> {npu.name = "y"}) attributes {onnx.name = "test_maxpool_2d_dilations"} {
    %1 = npu.max_pool %0 {dilations = [2, 2], kernel_shape = [2, 2], strides = [1, 1]} : tensor<1x1x2x2xf32> loc(""("y"))
    func.return %1 : tensor<1x1x2x2xf32>
  }
  func.func @onehot_out_of_range_indices(%0: tensor<3xi64> {npu.name = "indices"}, %1: tensor<f32> {npu.name = "depth"}, %2: tensor<2xf32> {npu.name = "values"}) -> (tensor<3x?xf32, #npu.dims<n0>> {npu.name = "y", onnx.declared_type = tensor<3x5xf32>}) attributes {onnx.name = "test_onehot_out_of_range_indices"} {
    %3 = npu.one_hot %0, %1, %2 {axis = 1} : tensor<3x?xf32, #npu.dims<n0>> loc(""("y"))
    func.return %3 : tensor<3x?xf32, #npu.dims<n0>>
  }
  func.func @sign(%0: tensor<11xf32> {npu.name = "x"}) -> (tensor<11xf32> {npu.name = "y"}) attributes {onnx.name = "test_sign"} {
    %1 = npu.sign %0 : tensor<11xf32> loc(""("y"))
    func.return %1 : tensor<11xf32>
  }
  func.func @tile_precomputed(%0: tensor<2x2xf32> {npu.name = "x"}, %1: tensor<2xi64> {npu.name = "y"}) -> (tensor<?x?xf32, #npu.dims<2 * n0, 2 * n1>> {npu.name = "z", onnx.declared_type = tensor<4x4xf32>}) attributes {onnx.name = "test_tile_precomputed"} {
    %2 = npu.tile %0, %1 : tensor<?x?xf32, #npu.dims<2 * n0, 2 * n1>> loc(""("z"))
    func.return %2 : tensor<?x?xf32, #npu.dims<2 * n0, 2 * n1>>
  }
  func.func @bitwise_not_2d(%0: tensor<3x4xi32> {npu.name = "x"}) -> (tensor<3x4xi32> {npu.name = "bitwise_not"}) attributes {onnx.name = "test_bitwise_not_2d"} {
    %1 = npu.bitwise_not %0 : tensor<3x4xi32> loc(""("bitwise_not"))
    func.return %1 : tensor<3x4xi32>
  }
  func.func @eyelike_with_dtype(%0: tensor<3x4xi32> {npu.name = "x"}) -> (tensor<3x4xf64> {npu.name = "y"}) attributes {onnx.name = "test_eyelike_with_dtype"} {
    %1 = npu.eye_like %0 {dtype = 11} : tensor<3x4xf64> loc(""("y"))
    func.return %1 : tensor<3x4xf64>
  }
  func.func @reduce_sum_empty_axes_input_noop(%0: tensor<3x2x2xf32> {npu.name = "data"}, %1: tensor<0xi64> {npu.name = "axes"}) -> (tensor<3x2x2xf32> {npu.name = "reduced"}) attributes {onnx.name = "test_reduce_sum_empty_axes_input_noop"} {
    %2 = npu.reduce_sum %0, %1 {keepdims = true, noop_with_empty_axes = true} : tensor<3x2x2xf32> loc(""("reduced"))
    func.return %2 : tensor<3x2x2xf32>
  }
  func.func @resize_downsample_scales_cubic_antialias(%0: tensor<1x1x4x4xf32> {npu.name = "X"}, %1: tensor<4xf32> {npu.name = "scales"}) -> (tensor<?x?x?x?xf32, #npu.dims<n0, n1, n2, n3>> {npu.name = "Y", onnx.declared_type = tensor<1x1x2x2xf32>}) attributes {onnx.name = "test_resize_downsample_scales_cubic_antialias"} {
    %2 = npu.resize %0, none, %1 {antialias = true, mode = "cubic"} : tensor<?x?x?x?xf32, #npu.dims<n0, n1, n2, n3>> loc(""("Y"))
    func.return %2 : tensor<?x?x?x?xf32, #npu.dims<n0, n1, n2, n3>>
  }
  func.func @gemm_default_scalar_bias(%0: tensor<2x3xf32> {npu.name = "a"}, %1: tensor<3x4xf32> {npu.name = "b"}, %2: tensor<f32> {npu.name = "c"}) -> (tensor<2x4xf32> {npu.name = "y"}) attributes {onnx.name = "test_gemm_default_scalar_bias"} {
    %3 = npu.gemm %0, %1, %2 : tensor<2x4xf32> loc(""("y"))
    func.return %3 : tensor<2x4xf32>
  }
  func.func @matmulinteger(%0: tensor<4x3xui8> {npu.name = "A"}, %1: tensor<3x2xui8> {npu.name = "B"}, %2: tensor<1xui8> {npu.name = "a_zero_point"}, %3: tensor<1xui8> {npu.name = "b_zero_point"}) -> (tensor<4x2xi32> {npu.name = "Y"}) attributes {onnx.name = "test_matmulinteger"} {
    %4 = npu.mat_mul_integer %0, %1, %2, %3 : tensor<4x2xi32> loc(""("Y"))
    func.return %4 : tensor<4x2xi32>
  }
  func.func @rms_normalization_2d_axis1(%0: tensor<3x4xf32> {npu.name = "X"}, %1: tensor<4xf32> {npu.name = "W"}) -> (tensor<3x4xf32> {npu.name = "Y"}) attributes {onnx.name = "test_rms_normalization_2d_axis1"} {
    %2 = npu.rms_normalization %0, %1 {axis = 1, stash_type = 1} : tensor<3x4xf32> loc(""("Y"))
    func.return %2 : tensor<3x4xf32>
  }
  func.func @resize_downsample_scales_cubic_A_n0p5_exclude_outside(%0: tensor<1x1x4x4xf32> {npu.name = "X"}, %1: tensor<4xf32> {npu.name = "scales"}) -> (tensor<?x?x?x?xf32, #npu.dims<n0, n1, n2, n3>> {npu.name = "Y", onnx.declared_type = tensor<1x1x3x3xf32>}) attributes {onnx.name = "test_resize_downsample_scales_cubic_A_n0p5_exclude_outside"} {
    %2 = npu.resize %0, none, %1 {cubic_coeff_a = -0.5, exclude_outside = true, mode = "cubic"} : tensor<?x?x?x?xf32, #npu.dims<n0, n1, n2, n3>> loc(""("Y"))
    func.return %2 : tensor<?x?x?x?xf32, #npu.dims<n0, n1, n2, n3>>
  }
  func.func @gridsample_aligncorners_true(%0: tensor<1x1x3x2xf32> {npu.name = "X"}, %1: tensor<1x2x4x2xf32> {npu.name = "Grid"}) -> (tensor<1x1x2x4xf32> {npu.name = "Y"}) attributes {onnx.name = "test_gridsample_aligncorners_true"} {
    %2 = npu.grid_sample %0, %1 {align_corners = true, mode = "linear"} : tensor<1x1x2x4xf32> loc(""("Y"))
    func.return %2 : tensor<1x1x2x4xf32>
  }
  func.func @gridsample_border_padding(%0: tensor<1x1x3x2xf32> {npu.name = "X"}, %1: tensor<1x2x4x2xf32> {npu.name = "Grid"}) -> (tensor<1x1x2x4xf32> {npu.name = "Y"}) attributes {onnx.name = "test_gridsample_border_padding"} {
    %2 = npu.grid_sample %0, %1 {padding_mode = "border"} : tensor<1x1x2x4xf32> loc(""("Y"))
    func.return %2 : tensor<1x1x2x4xf32>
  }
  func.func @quantizelinear_blocked_symmetric(%0: tensor<3x4xf32> {npu.name = "x"}, %1: tensor<3x2xf32> {npu.name = "y_scale"}) -> (tensor<3x4xi16> {npu.name = "y"}) attributes {onnx.name = "test_quantizelinear_blocked_symmetric"} {
    %2 = npu.quantize_linear %0, %1 {axis = 1, block_size = 2, output_dtype = 5} : tensor<3x4xi16> loc(""("y"))
    func.return %2 : tensor<3x4xi16>
  }
  func.func @round(%0: tensor<15xf32> {npu.name = "x"}) -> (tensor<15xf32> {npu.name = "y"}) attributes {onnx.name = "test_round"} {
    %1 = npu.round %0 : tensor<15xf32> loc(""("y"))
    func.return %1 : tensor<15xf32>
  }
  func.func @top_k_smallest(%0: tensor<3x4xf32> {npu.name = "x"}, %1: tensor<1xi64> {npu.name = "k"}) -> (tensor<3x?xf32, #npu.dims<n0>> {npu.name = "values", onnx.declared_type = tensor<3x3xf32>}, tensor<3x?xi64, #npu.dims<n0>> {npu.name = "indices", onnx.declared_type = tensor<3x3xi64>}) attributes {onnx.name = "test_top_k_smallest"} {
    %2, %3 = npu.top_k %0, %1 {axis = 1, largest = false, sorted = true} : tensor<3x?xf32, #npu.dims<n0>>, tensor<3x?xi64, #npu.dims<n0>> loc(""(fused["values", "indices"]))
    func.return %2, %3 : tensor<3x?xf32, #npu.dims<n0>>, tensor<3x?xi64, #npu.dims<n0>>
  }
  func.func @qlinearmatmul_2D_int8_float16(%0: tensor<2x4xi8> {npu.name = "a"}, %1: tensor<1xf16> {npu.name = "a_scale"}, %2: tensor<1xi8> {npu.name = "a_zero_point"}, %3: tensor<4x3xi8> {npu.name = "b"}, %4: tensor<1xf16> {npu.name = "b_scale"}, %5: tensor<1xi8> {npu.name = "b_zero_point"}, %6: tensor<1xf16> {npu.name = "y_scale"}, %7: tensor<1xi8> {npu.name = "y_zero_point"}) -> (tensor<2x3xi8> {npu.name = "y"}) attributes {onnx.name = "test_qlinearmatmul_2D_int8_float16"} {
    %8 = npu.qlinear_mat_mul %0, %1, %2, %3, %4, %5, %6, %7 : tensor<2x3xi8> loc(""("y"))
    func.return %8 : tensor<2x3xi8>
  }
  func.func @upsample_nearest(%0: tensor<1x1x2x2xf32> {npu.name = "X"}, %1: tensor<4xf32> {npu.name = "scales"}) -> (tensor<?x?x?x?xf32, #npu.dims<n0, n1, n2, n3>> {npu.name = "Y", onnx.declared_type = tensor<1x1x4x6xf32>}) attributes {onnx.name = "test_upsample_nearest"} {
    %2 = npu.resize %0, none, %1 {coordinate_transformation_mode = "asymmetric", mode = "nearest", nearest_mode = "floor"} : tensor<?x?x?x?xf32, #npu.dims<n0, n1, n2, n3>> loc(""("Y"))
    func.return %2 : tensor<?x?x?x?xf32, #npu.dims<n0, n1, n2, n3>>
  }
  func.func @maxpool_with_argmax_2d_precomputed_strides(%0: tensor<1x1x5x5xf32> {npu.name = "x"}) -> (tensor<1x1x2x2xf32> {npu.name = "y"}, tensor<1x1x2x2xi64> {npu.name = "z"}) attributes {onnx.name = "test_maxpool_with_argmax_2d_precomputed_strides"} {
    %1, %2 = npu.max_pool %0 {kernel_shape = [2, 2], strides = [2, 2], storage_order = 1} : tensor<1x1x2x2xf32>, tensor<1x1x2x2xi64> loc(""(fused["y", "z"]))
    func.return %1, %2 : tensor<1x1x2x2xf32>, tensor<1x1x2x2xi64>
  }
  func.func @maxpool_2d_precomputed_same_upper(%0: tensor<1x1x5x5xf32> {npu.name = "x"}) -> (tensor<1x1x3x3xf32> {npu.name = "y"}) attributes {onnx.name = "test_maxpool_2d_precomputed_same_upper"} {
    %1 = npu.max_pool %0 {auto_pad = "SAME_UPPER", kernel_shape = [3, 3], strides = [2, 2]} : tensor<1x1x3x3xf32> loc(""("y"))
    func.return %1 : tensor<1x1x3x3xf32>
  }
  func.func @simple_rnn_reverse(%0: tensor<3x1x2xf32> {npu.name = "X"}, %1: tensor<1x4x2xf32> {npu.name = "W"}, %2: tensor<1x4x4xf32> {npu.name = "R"}) -> (tensor<1x1x4xf32> {npu.name = "Y_h"}) attributes {onnx.name = "test_simple_rnn_reverse"} {
    %3, %4 = npu.rnn %0, %1, %2 {activation_alpha = [], activation_beta = [], activations = [], direction = "reverse", hidden_size = 4} : tensor<3x1x1x4xf32>, tensor<1x1x4xf32> loc(""(fused[""("0"), "Y_h"]))
    func.return %4 : tensor<1x1x4xf32>
  }
  func.func @gemm_linear_empty_batch_no_bias(%0: tensor<0x3x5xf32> {npu.name = "a"}, %1: tensor<7x5xf32> {npu.name = "b"}) -> (tensor<0x3x7xf32> {npu.name = "y"}) attributes {onnx.name = "test_gemm_linear_empty_batch_no_bias"} {
    %2 = npu.gemm %0, %1 {transB = true} : tensor<0x3x7xf32> loc(""("y"))
    func.return %2 : tensor<0x3x7xf32>
  }
  func.func @bitwise_and_i32_2d(%0: tensor<3x4xi32> {npu.name = "x"}, %1: tensor<3x4xi32> {npu.name = "y"}) -> (tensor<3x4xi32> {npu.name = "bitwiseand"}) attributes {onnx.name = "test_bitwise_and_i32_2d"} {
    %2 = npu.bitwise_and %0, %1 : tensor<3x4xi32> loc(""("bitwiseand"))
    func.return %2 : tensor<3x4xi32>
  }
  func.func @bitwise_or_i32_2d(%0: tensor<3x4xi32> {npu.name = "x"}, %1: tensor<3x4xi32> {npu.name = "y"}) -> (tensor<3x4xi32> {npu.name = "bitwiseor"}) attributes {onnx.name = "test_bitwise_or_i32_2d"} {
    %2 = npu.bitwise_or %0, %1 : tensor<3x4xi32> loc(""("bitwiseor"))
    func.return %2 : tensor<3x4xi32>
  }
  func.func @bitwise_xor_i32_2d(%0: tensor<3x4xi32> {npu.name = "x"}, %1: tensor<3x4xi32> {npu.name = "y"}) -> (tensor<3x4xi32> {npu.name = "bitwisexor"}) attributes {onnx.name = "test_bitwise_xor_i32_2d"} {
    %2 = npu.bitwise_xor %0, %1 : tensor<3x4xi32> loc(""("bitwisexor"))
    func.return %2 : tensor<3x4xi32>
  }
  func.func @reversesequence_batch(%0: tensor<4x4xf32> {npu.name = "x"}, %1: tensor<4xi64> {npu.name = "sequence_lens"}) -> (tensor<4x4xf32> {npu.name = "y"}) attributes {onnx.name = "test_reversesequence_batch"} {
    %2 = npu.reverse_sequence %0, %1 {batch_axis = 0, time_axis = 1} : tensor<4x4xf32> loc(""("y"))
    func.return %2 : tensor<4x4xf32>
  }
  func.func @xor2d(%0: tensor<3x4xi1> {npu.name = "x"}, %1: tensor<3x4xi1> {npu.name = "y"}) -> (tensor<3x4xi1> {npu.name = "xor"}) attributes {onnx.name = "test_xor2d"} {
    %2 = npu.xor %0, %1 : tensor<3x4xi1> loc(""("xor"))
    func.return %2 : tensor<3x4xi1>
  }
  func.func @resize_tf_crop_and_resize_extrapolation_value(%0: tensor<1x1x4x4xf32> {npu.name = "X"}, %1: tensor<8xf32> {npu.name = "roi"}, %2: tensor<4xi64> {npu.name = "sizes"}) -> (tensor<?x?x?x?xf32, #npu.dims<n0, n1, n2, n3>> {npu.name = "Y", onnx.declared_type = tensor<1x1x3x3xf32>}) attributes {onnx.name = "test_resize_tf_crop_and_resize_extrapolation_value"} {
    %3 = npu.resize %0, %1, none, %2 {coordinate_transformation_mode = "tf_crop_and_resize", extrapolation_value = 10.0, mode = "linear"} : tensor<?x?x?x?xf32, #npu.dims<n0, n1, n2, n3>> loc(""("Y"))
    func.return %3 : tensor<?x?x?x?xf32, #npu.dims<n0, n1, n2, n3>>
  }
  func.func @convtranspose_dilations(%0: tensor<1x1x3x3xf32> {npu.name = "X"}, %1: tensor<1x1x2x2xf32> {npu.name = "W"}) -> (tensor<1x1x5x5xf32> {npu.name = "Y"}) attributes {onnx.name = "test_convtranspose_dilations"} {
    %2 = npu.conv_transpose %0, %1 {dilations = [2, 2]} : tensor<1x1x5x5xf32> loc(""("Y"))
    func.return %2 : tensor<1x1x5x5xf32>
  }
  func.func @layer_normalization_2d_axis1(%0: tensor<3x4xf32> {npu.name = "X"}, %1: tensor<4xf32> {npu.name = "W"}, %2: tensor<4xf32> {npu.name = "B"}) -> (tensor<3x4xf32> {npu.name = "Y"}, tensor<3x1xf32> {npu.name = "Mean"}, tensor<3x1xf32> {npu.name = "InvStdDev"}) attributes {onnx.name = "test_layer_normalization_2d_axis1"} {
    %3, %4, %5 = npu.layer_normalization %0, %1, %2 {axis = 1, stash_type = 1} : tensor<3x4xf32>, tensor<3x1xf32>, tensor<3x1xf32> loc(""(fused["Y", "Mean", "InvStdDev"]))
    func.return %3, %4, %5 : tensor<3x4xf32>, tensor<3x1xf32>, tensor<3x1xf32>
  }
  func.func @eyelike_populate_off_main_diagonal(%0: tensor<4x5xi32> {npu.name = "x"}) -> (tensor<4x5xf32> {npu.name = "y"}) attributes {onnx.name = "test_eyelike_populate_off_main_diagonal"} {
    %1 = npu.eye_like %0 {dtype = 1, k = 1} : tensor<4x5xf32> loc(""("y"))
    func.return %1 : tensor<4x5xf32>
  }
  func.func @basic_conv_without_padding(%0: tensor<1x1x5x5xf32> {npu.name = "x"}, %1: tensor<1x1x3x3xf32> {npu.name = "W"}) -> (tensor<1x1x3x3xf32> {npu.name = "y"}) attributes {onnx.name = "test_basic_conv_without_padding"} {
    %2 = npu.conv %0, %1 {kernel_shape = [3, 3], pads = [0, 0, 0, 0]} : tensor<1x1x3x3xf32> loc(""("y"))
    func.return %2 : tensor<1x1x3x3xf32>
  }
  func.func @conv_with_autopad_same(%0: tensor<1x1x5x5xf32> {npu.name = "x"}, %1: tensor<1x1x3x3xf32> {npu.name = "W"}) -> (tensor<1x1x3x3xf32> {npu.name = "y"}) attributes {onnx.name = "test_conv_with_autopad_same"} {
    %2 = npu.conv %0, %1 {auto_pad = "SAME_LOWER", kernel_shape = [3, 3], strides = [2, 2]} : tensor<1x1x3x3xf32> loc(""("y"))
    func.return %2 : tensor<1x1x3x3xf32>
  }
  func.func @spacetodepth_example(%0: tensor<1x1x4x6xf32> {npu.name = "x"}) -> (tensor<1x4x2x3xf32> {npu.name = "y"}) attributes {onnx.name = "test_spacetodepth_example"} {
    %1 = npu.space_to_depth %0 {blocksize = 2} : tensor<1x4x2x3xf32> loc(""("y"))
    func.return %1 : tensor<1x4x2x3xf32>
  }
  func.func @maxpool_2d_precomputed_pads(%0: tensor<1x1x5x5xf32> {npu.name = "x"}) -> (tensor<1x1x5x5xf32> {npu.name = "y"}) attributes {onnx.name = "test_maxpool_2d_precomputed_pads"} {
    %1 = npu.max_pool %0 {kernel_shape = [5, 5], pads = [2, 2, 2, 2]} : tensor<1x1x5x5xf32> loc(""("y"))
    func.return %1 : tensor<1x1x5x5xf32>
  }
  func.func @gemm_alpha(%0: tensor<3x5xf32> {npu.name = "a"}, %1: tensor<5x4xf32> {npu.name = "b"}, %2: tensor<1x4xf32> {npu.name = "c"}) -> (tensor<3x4xf32> {npu.name = "y"}) attributes {onnx.name = "test_gemm_alpha"} {
    %3 = npu.gemm %0, %1, %2 {alpha = 0.5} : tensor<3x4xf32> loc(""("y"))
    func.return %3 : tensor<3x4xf32>
  }
  func.func @convinteger_with_padding(%0: tensor<1x1x3x3xui8> {npu.name = "x"}, %1: tensor<2x1x2x2xui8> {npu.name = "w"}, %2: tensor<ui8> {npu.name = "x_zero_point"}, %3: tensor<2xui8> {npu.name = "w_zero_points"}) -> (tensor<1x2x4x4xi32> {npu.name = "y"}) attributes {onnx.name = "test_convinteger_with_padding"} {
    %4 = npu.conv_integer %0, %1, %2, %3 {pads = [1, 1, 1, 1]} : tensor<1x2x4x4xi32> loc(""("y"))
    func.return %4 : tensor<1x2x4x4xi32>
  }
  func.func @gemm_all_attributes(%0: tensor<4x3xf32> {npu.name = "a"}, %1: tensor<5x4xf32> {npu.name = "b"}, %2: tensor<1x5xf32> {npu.name = "c"}) -> (tensor<3x5xf32> {npu.name = "y"}) attributes {onnx.name = "test_gemm_all_attributes"} {
    %3 = npu.gemm %0, %1, %2 {alpha = 0.25, beta = 0.35, transA = true, transB = true} : tensor<3x5xf32> loc(""("y"))
    func.return %3 : tensor<3x5xf32>
  }
  func.func @simple_rnn_batchwise(%0: tensor<3x1x2xf32> {npu.name = "X"}, %1: tensor<1x4x2xf32> {npu.name = "W"}, %2: tensor<1x4x4xf32> {npu.name = "R"}) -> (tensor<3x1x1x4xf32> {npu.name = "Y"}, tensor<3x1x4xf32> {npu.name = "Y_h"}) attributes {onnx.name = "test_simple_rnn_batchwise"} {
    %3, %4 = npu.rnn %0, %1, %2 {hidden_size = 4, layout = 1} : tensor<3x1x1x4xf32>, tensor<3x1x4xf32> loc(""(fused["Y", "Y_h"]))
    func.return %3, %4 : tensor<3x1x1x4xf32>, tensor<3x1x4xf32>
  }
  func.func @rms_normalization_3d_axis2_epsilon(%0: tensor<2x3x5xf32> {npu.name = "X"}, %1: tensor<5xf32> {npu.name = "W"}) -> (tensor<2x3x5xf32> {npu.name = "Y"}) attributes {onnx.name = "test_rms_normalization_3d_axis2_epsilon"} {
    %2 = npu.rms_normalization %0, %1 {epsilon = 0.1, axis = 2} : tensor<2x3x5xf32> loc(""("Y"))
    func.return %2 : tensor<2x3x5xf32>
  }
  func.func @convtranspose_pads(%0: tensor<1x1x3x3xf32> {npu.name = "X"}, %1: tensor<1x2x3x3xf32> {npu.name = "W"}) -> (tensor<1x2x7x3xf32> {npu.name = "Y"}) attributes {onnx.name = "test_convtranspose_pads"} {
    %2 = npu.conv_transpose %0, %1 {pads = [1, 2, 1, 2], strides = [3, 2]} : tensor<1x2x7x3xf32> loc(""("Y"))
    func.return %2 : tensor<1x2x7x3xf32>
  }
  func.func @dequantizelinear_blocked(%0: tensor<1x4x3x2xui8> {npu.name = "x"}, %1: tensor<1x2x3x2xf32> {npu.name = "x_scale"}, %2: tensor<1x2x3x2xui8> {npu.name = "x_zero_point"}) -> (tensor<1x4x3x2xf32> {npu.name = "y"}) attributes {onnx.name = "test_dequantizelinear_blocked"} {
    %3 = npu.dequantize_linear %0, %1, %2 {axis = 1, block_size = 2} : tensor<1x4x3x2xf32> loc(""("y"))
    func.return %3 : tensor<1x4x3x2xf32>
  }
  func.func @lstm_reverse(%0: tensor<3x1x2xf32> {npu.name = "X"}, %1: tensor<1x12x2xf32> {npu.name = "W"}, %2: tensor<1x12x3xf32> {npu.name = "R"}) -> (tensor<1x1x3xf32> {npu.name = "Y_h"}, tensor<1x1x3xf32> {npu.name = "Y_c"}) attributes {onnx.name = "test_lstm_reverse"} {
    %3, %4, %5 = npu.lstm %0, %1, %2 {activation_alpha = [], activation_beta = [], activations = [], direction = "reverse", hidden_size = 3, input_forget = false} : tensor<3x1x1x3xf32>, tensor<1x1x3xf32>, tensor<1x1x3xf32> loc(""(fused[""("0"), "Y_h", "Y_c"]))
    func.return %4, %5 : tensor<1x1x3xf32>, tensor<1x1x3xf32>
  }
  func.func @layer_normalization_3d_axis2_epsilon(%0: tensor<2x3x5xf32> {npu.name = "X"}, %1: tensor<5xf32> {npu.name = "W"}, %2: tensor<5xf32> {npu.name = "B"}) -> (tensor<2x3x5xf32> {npu.name = "Y"}, tensor<2x3x1xf32> {npu.name = "Mean"}, tensor<2x3x1xf32> {npu.name = "InvStdDev"}) attributes {onnx.name = "test_layer_normalization_3d_axis2_epsilon"} {
    %3, %4, %5 = npu.layer_normalization %0, %1, %2 {epsilon = 0.1, axis = 2} : tensor<2x3x5xf32>, tensor<2x3x1xf32>, tensor<2x3x1xf32> loc(""(fused["Y", "Mean", "InvStdDev"]))
    func.return %3, %4, %5 : tensor<2x3x5xf32>, tensor<2x3x1xf32>, tensor<2x3x1xf32>
  }
  func.func @convtranspose_group_2(%0: tensor<1x2x3x3xf32> {npu.name = "X"}, %1: tensor<2x1x3x3xf32> {npu.name = "W"}) -> (tensor<1x2x5x5xf32> {npu.name = "Y"}) attributes {onnx.name = "test_convtranspose_group_2"} {
    %2 = npu.conv_transpose %0, %1 {group = 2} : tensor<1x2x5x5xf32> loc(""("Y"))
    func.return %2 : tensor<1x2x5x5xf32>
  }
  func.func @gru_with_initial_bias(%0: tensor<1x3x3xf32> {npu.name = "X"}, %1: tensor<1x9x3xf32> {npu.name = "W"}, %2: tensor<1x9x3xf32> {npu.name = "R"}, %3: tensor<1x18xf32> {npu.name = "B"}) -> (tensor<1x3x3xf32> {npu.name = "Y_h"}) attributes {onnx.name = "test_gru_with_initial_bias"} {
    %4, %5 = npu.gru %0, %1, %2, %3 {activation_alpha = [], activation_beta = [], activations = [], hidden_size = 3, linear_before_reset = false} : tensor<1x1x3x3xf32>, tensor<1x3x3xf32> loc(""(fused[""("0"), "Y_h"]))
    func.return %5 : tensor<1x3x3xf32>
  }
  func.func @tensorscatter(%0: tensor<2x1x4x5xf32> {npu.name = "past_cache"}, %1: tensor<2x1x1x5xf32> {npu.name = "update"}, %2: tensor<2xi64> {npu.name = "write_indices"}) -> (tensor<2x1x4x5xf32> {npu.name = "present_cache"}) attributes {onnx.name = "test_tensorscatter"} {
    %3 = npu.tensor_scatter %0, %1, %2 {axis = -2, mode = "linear"} : tensor<2x1x4x5xf32> loc(""("present_cache"))
    func.return %3 : tensor<2x1x4x5xf32>
  }
  func.func @depthtospace_crd_mode_example(%0: tensor<1x8x2x3xf32> {npu.name = "x"}) -> (tensor<1x2x4x6xf32> {npu.name = "y"}) attributes {onnx.name = "test_depthtospace_crd_mode_example"} {
    %1 = npu.depth_to_space %0 {blocksize = 2, mode = "CRD"} : tensor<1x2x4x6xf32> loc(""("y"))
    func.return %1 : tensor<1x2x4x6xf32>
  }
  func.func @linear_attention_state_trajectory_delta_length_0(%0: tensor<2x0x4xf16> {npu.name = "query"}, %1: tensor<2x0x4xf16> {npu.name = "key"}, %2: tensor<2x0x12xf16> {npu.name = "value"}, %3: tensor<2x4x2x3xf32> {npu.name = "past_state"}, %4: tensor<2x0x4xf16> {npu.name = "beta"}) -> (tensor<2x0x12xf16> {npu.name = "output"}, tensor<2x4x2x3xf32> {npu.name = "present_state"}, tensor<2x0x4x2x3xf32> {npu.name = "states"}) attributes {onnx.name = "test_linear_attention_state_trajectory_delta_length_0"} {
    %5, %6, %7 = npu.composite %0, %1, %2, %3, none, %4 {op_type = "LinearAttention", parameters = {kv_num_heads = 2 : i64, q_num_heads = 2 : i64, update_rule = "delta", v_num_heads = 4 : i64}} : tensor<2x0x12xf16>, tensor<2x4x2x3xf32>, tensor<2x0x4x2x3xf32> {
    ^bb0(%8: tensor<2x0x4xf16>, %9: tensor<2x0x4xf16>, %10: tensor<2x0x12xf16>, %11: tensor<2x4x2x3xf32>, %12: tensor<2x0x4xf16>):
      %13 = npu.constant dense<[-1]> {onnx.constant_node} : tensor<1xi64> loc(""("NegOne1D"))
      %14 = npu.constant dense<[1]> {onnx.constant_node} : tensor<1xi64> loc(""("One1D"))
      %15 = npu.constant dense<[4]> {onnx.constant_node} : tensor<1xi64> loc(""("HqConst"))
      %16 = npu.constant dense<[4]> {onnx.constant_node} : tensor<1xi64> loc(""("HkvConst"))
      %17 = npu.constant dense<[2]> {onnx.constant_node} : tensor<1xi64> loc(""("InputHq"))
      %18 = npu.constant dense<[2]> {onnx.constant_node} : tensor<1xi64> loc(""("InputHk"))
      %19 = npu.shape %8 {start = 0, end = 1} : tensor<1xi64> loc(""("BatchDim"))
      %20 = npu.shape %8 {start = 1, end = 2} : tensor<1xi64> loc(""("SeqLenDim"))
      %21 = npu.shape %8 {start = 2, end = 3} : tensor<1xi64> loc(""("QLastDim"))
      %22 = npu.shape %10 {start = 2, end = 3} : tensor<1xi64> loc(""("VLastDim"))
      %23 = npu.div %21, %17 : tensor<1xi64> loc(""("DkDim"))
      %24 = npu.div %22, %16 : tensor<1xi64> loc(""("DvDim"))
      %25 = npu.concat %19, %20, %17, %23 {axis = 0} : tensor<4xi64> loc(""("QShape4D"))
      %26 = npu.reshape %8, %25 {allowzero = 1} : tensor<2x0x2x2xf16> loc(""("QReshaped"))
      %27 = npu.transpose %26 {perm = [1, 0, 2, 3]} : tensor<0x2x2x2xf16> loc(""("QCompact"))
      %28 = npu.concat %19, %20, %18, %23 {axis = 0} : tensor<4xi64> loc(""("KShape4D"))
      %29 = npu.concat %19, %20, %16, %24 {axis = 0} : tensor<4xi64> loc(""("VShape4D"))
      %30 = npu.reshape %9, %28 {allowzero = 1} : tensor<2x0x2x2xf16> loc(""("KReshaped"))
      %31 = npu.transpose %30 {perm = [1, 0, 2, 3]} : tensor<0x2x2x2xf16> loc(""("KCompact"))
      %32 = npu.reshape %10, %29 {allowzero = 1} : tensor<2x0x4x3xf16> loc(""("VReshaped"))
      %33 = npu.transpose %32 {perm = [1, 0, 2, 3]} : tensor<0x2x4x3xf16> loc(""("V4D"))
      %34 = npu.constant dense<[2]> {onnx.constant_node} : tensor<1xi64> loc(""("ValueGroupSize"))
      %35 = npu.constant dense<[3]> {onnx.constant_node} : tensor<1xi64> loc(""("HeadRepeatAxis"))
      %36 = npu.concat %20, %19, %18, %34, %23 {axis = 0} : tensor<5xi64> loc(""("HeadExpandShape"))
      %37 = npu.concat %20, %19, %16, %23 {axis = 0} : tensor<4xi64> loc(""("HeadReadShape"))
      %38 = npu.unsqueeze %27, %35 : tensor<0x2x2x1x2xf16> loc(""("QWithGroup"))
      %39 = npu.unsqueeze %31, %35 : tensor<0x2x2x1x2xf16> loc(""("KWithGroup"))
      %40 = npu.expand %38, %36 : tensor<0x2x2x2x2xf16> loc(""("QExpanded"))
      %41 = npu.expand %39, %36 : tensor<0x2x2x2x2xf16> loc(""("KExpanded"))
      %42 = npu.reshape %40, %37 {allowzero = 1} : tensor<0x2x4x2xf16> loc(""("Q4D"))
      %43 = npu.reshape %41, %37 {allowzero = 1} : tensor<0x2x4x2xf16> loc(""("K4D"))
      %44 = npu.shape %12 {start = 2, end = 3} : tensor<1xi64> loc(""("BetaHeads"))
      %45 = npu.concat %19, %20, %44, %14 {axis = 0} : tensor<4xi64> loc(""("BetaShape4D"))
      %46 = npu.reshape %12, %45 {allowzero = 1} : tensor<2x0x4x1xf16> loc(""("BetaReshaped"))
      %47 = npu.transpose %46 {perm = [1, 0, 2, 3]} : tensor<0x2x4x1xf16> loc(""("Beta4D"))
      %48 = npu.cast %11 : tensor<2x4x2x3xf32> loc(""("State0"))
      %49 = npu.squeeze %23 : tensor<i64> loc(""("DkScalar"))
      %50 = npu.cast %49 : tensor<f32> loc(""("DkFloat"))
      %51 = npu.sqrt %50 : tensor<f32> loc(""("SqrtDk"))
      %52 = npu.reciprocal %51 : tensor<f32> loc(""("ScaleFactor"))
      %53 = npu.constant dense<[-2]> {onnx.constant_node} : tensor<1xi64> loc(""("NegTwo1D"))
      %54 = npu.constant dense<0> {onnx.constant_node} : tensor<i64> loc(""("ZeroLength"))
      %55 = npu.squeeze %20 : tensor<i64> loc(""("SeqLenScalar"))
      %56 = npu.equal %55, %54 : tensor<i1> loc(""("IsEmpty"))
      %57 = npu.concat %20, %19, %15, %24 {axis = 0} : tensor<4xi64> loc(""("EmptyOutputShape"))
      %58 = npu.concat %20, %19, %16, %23, %24 {axis = 0} : tensor<5xi64> loc(""("EmptyStatesShape"))
      %59, %60, %61 = npu.if %56 : tensor<2x4x2x3xf32>, tensor<0x2x4x3xf16>, tensor<0x2x4x2x3xf32> {
        %62 = npu.identity %48 : tensor<2x4x2x3xf32> loc(""("EmptyState"))
        %63 = npu.constant_of_shape %57 : tensor<0x2x4x3xf32> loc(""("EmptyFloat"))
        %64 = npu.cast_like %63, %8 : tensor<0x2x4x3xf16> loc(""("EmptyOutput"))
        %65 = npu.constant_of_shape %58 : tensor<0x2x4x2x3xf32> loc(""("EmptyStatesFloat"))
        %66 = npu.cast_like %65, %11 : tensor<0x2x4x2x3xf32> loc(""("EmptyStates"))
        npu.yield %62, %64, %66 {onnx.name = "empty_sequence"}
      }, {
        %67, %68, %69 = npu.scan %48, %42, %43, %33, %47 {num_scan_inputs = 4} : tensor<2x4x2x3xf32>, tensor<0x2x4x3xf16>, tensor<0x2x4x2x3xf32> {
        ^bb0(%70: tensor<*xf32>, %71: tensor<*xf16>, %72: tensor<*xf16>, %73: tensor<*xf16>, %74: tensor<*xf16>):
          %75 = npu.cast %71 : tensor<*xf32> loc(""("q_t_f"))
          %76 = npu.cast %72 : tensor<*xf32> loc(""("k_t_f"))
          %77 = npu.cast %73 : tensor<*xf32> loc(""("v_t_f"))
          %78 = npu.cast %74 : tensor<*xf32> loc(""("beta_t_f"))
          %79 = npu.unsqueeze %76, %13 : tensor<*xf32> loc(""("KtCol"))
          %80 = npu.transpose %70 {perm = [0, 1, 3, 2]} : tensor<?x?x?x?xf32> loc(""("StateT"))
          %81 = npu.mat_mul %80, %79 : tensor<*xf32> loc(""("Retrieved"))
          %82 = npu.squeeze %81, %13 : tensor<*xf32> loc(""("RetrievedSq"))
          %83 = npu.sub %77, %82 : tensor<*xf32> loc(""("Diff"))
          %84 = npu.mul %78, %83 : tensor<*xf32> loc(""("Delta"))
          %85 = npu.unsqueeze %84, %53 : tensor<*xf32> loc(""("WriteRow"))
          %86 = npu.mat_mul %79, %85 : tensor<*xf32> loc(""("Outer"))
          %87 = npu.add %70, %86 : tensor<*xf32> loc(""("state_out"))
          %88 = npu.unsqueeze %75, %53 : tensor<*xf32> loc(""("QtRow"))
          %89 = npu.mat_mul %88, %87 : tensor<*xf32> loc(""("ReadOut"))
          %90 = npu.squeeze %89, %53 : tensor<*xf32> loc(""("ReadSq"))
          %91 = npu.mul %52, %90 : tensor<*xf32> loc(""("output_t_f"))
          %92 = npu.cast_like %91, %71 : tensor<*xf16> loc(""("output_t"))
          %93 = npu.cast_like %87, %11 : tensor<*xf32> loc(""("state_snapshot"))
          npu.yield %87, %92, %93 {onnx.name = "linear_attn_step", onnx.inputs = ["state_in", "q_t", "k_t", "v_t", "beta_t"]}
        } loc(""(fused["ScanFinalState", "ScanOutput", "ScanStates"]))
        npu.yield %67, %68, %69 {onnx.name = "nonempty_sequence"}
      } loc(""(fused["FinalState", "OutputAccum", "StatesAccum"]))
      %94 = npu.transpose %60 {perm = [1, 0, 2, 3]} : tensor<2x0x4x3xf16> loc(""("OutputTransposed"))
      %95 = npu.mul %15, %24 : tensor<1xi64> loc(""("OutputWidth"))
      %96 = npu.concat %19, %20, %95 {axis = 0} : tensor<3xi64> loc(""("OutputShape3D"))
      %97 = npu.reshape %94, %96 {allowzero = 1} : tensor<2x0x12xf16> loc(""("output"))
      %98 = npu.cast_like %59, %11 : tensor<2x4x2x3xf32> loc(""("present_state"))
      %99 = npu.transpose %61 {perm = [1, 0, 2, 3, 4]} : tensor<2x0x4x2x3xf32> loc(""("states"))
      npu.yield %97, %98, %99
    } loc(""(fused["output", "present_state", "states"]))
    func.return %5, %6, %7 : tensor<2x0x12xf16>, tensor<2x4x2x3xf32>, tensor<2x0x4x2x3xf32>
  }
  func.func @spacetodepth_crd_mode_example(%0: tensor<1x2x4x6xf32> {npu.name = "x"}) -> (tensor<1x8x2x3xf32> {npu.name = "y"}) attributes {onnx.name = "test_spacetodepth_crd_mode_example"} {
    %1 = npu.space_to_depth %0 {blocksize = 2, mode = "CRD"} : tensor<1x8x2x3xf32> loc(""("y"))
    func.return %1 : tensor<1x8x2x3xf32>
  }
  func.func @convtranspose_autopad_same(%0: tensor<1x1x3x3xf32> {npu.name = "X"}, %1: tensor<1x2x3x3xf32> {npu.name = "W"}) -> (tensor<1x2x6x6xf32> {npu.name = "Y"}) attributes {onnx.name = "test_convtranspose_autopad_same"} {
    %2 = npu.conv_transpose %0, %1 {auto_pad = "SAME_UPPER", strides = [2, 2]} : tensor<1x2x6x6xf32> loc(""("Y"))
    func.return %2 : tensor<1x2x6x6xf32>
  }
  func.func @group_normalization_epsilon(%0: tensor<3x4x2x2xf32> {npu.name = "x"}, %1: tensor<4xf32> {npu.name = "scale"}, %2: tensor<4xf32> {npu.name = "bias"}) -> (tensor<3x4x2x2xf32> {npu.name = "y"}) attributes {onnx.name = "test_group_normalization_epsilon"} {
    %3 = npu.group_normalization %0, %1, %2 {epsilon = 0.01, num_groups = 2, stash_type = 1} : tensor<3x4x2x2xf32> loc(""("y"))
    func.return %3 : tensor<3x4x2x2xf32>
  }
  func.func @qlinearconv(%0: tensor<1x1x7x7xui8> {npu.name = "x"}, %1: tensor<f32> {npu.name = "x_scale"}, %2: tensor<ui8> {npu.name = "x_zero_point"}, %3: tensor<1x1x1x1xui8> {npu.name = "w"}, %4: tensor<1xf32> {npu.name = "w_scale"}, %5: tensor<1xui8> {npu.name = "w_zero_point"}, %6: tensor<f32> {npu.name = "y_scale"}, %7: tensor<ui8> {npu.name = "y_zero_point"}) -> (tensor<1x1x7x7xui8> {npu.name = "y"}) attributes {onnx.name = "test_qlinearconv"} {
    %8 = npu.qlinear_conv %0, %1, %2, %3, %4, %5, %6, %7 {auto_pad = "NOTSET", dilations = [], kernel_shape = [], pads = [], strides = [], group = 1} : tensor<1x1x7x7xui8> loc(""("y"))
    func.return %8 : tensor<1x1x7x7xui8>
  }
  func.func @dropout_default(%0: tensor<3x4x5xf32> {npu.name = "x"}) -> (tensor<3x4x5xf32> {npu.name = "y"}) attributes {onnx.name = "test_dropout_default"} {
    %1 = npu.dropout %0 {seed = 0} : tensor<3x4x5xf32> loc(""("y"))
    func.return %1 : tensor<3x4x5xf32>
  }
  func.func @hardmax_axis_0(%0: tensor<3x4x5xf32> {npu.name = "x"}) -> (tensor<3x4x5xf32> {npu.name = "y"}) attributes {onnx.name = "test_hardmax_axis_0"} {
    %1 = npu.hardmax %0 {axis = 0} : tensor<3x4x5xf32> loc(""("y"))
    func.return %1 : tensor<3x4x5xf32>
  }
  func.func @hardswish(%0: tensor<3x4x5xf32> {npu.name = "x"}) -> (tensor<3x4x5xf32> {npu.name = "y"}) attributes {onnx.name = "test_hardswish"} {
    %1 = npu.hard_swish %0 : tensor<3x4x5xf32> loc(""("y"))
    func.return %1 : tensor<3x4x5xf32>
  }
  func.func @relu(%0: tensor<3x4x5xf32> {npu.name = "x"}) -> (tensor<3x4x5xf32> {npu.name = "y"}) attributes {onnx.name = "test_relu"} {
    %1 = npu.relu %0 : tensor<3x4x5xf32> loc(""("y"))
    func.return %1 : tensor<3x4x5xf32>
  }
  func.func @softmax_axis_0(%0: tensor<3x4x5xf32> {npu.name = "x"}) -> (tensor<3x4x5xf32> {npu.name = "y"}) attributes {onnx.name = "test_softmax_axis_0"} {
    %1 = npu.softmax %0 {axis = 0} : tensor<3x4x5xf32> loc(""("y"))
    func.return %1 : tensor<3x4x5xf32>
  }
  func.func @clip_default_int8_max(%0: tensor<3x4x5xi8> {npu.name = "x"}, %1: tensor<i8> {npu.name = "max"}) -> (tensor<3x4x5xi8> {npu.name = "y"}) attributes {onnx.name = "test_clip_default_int8_max"} {
    %2 = npu.clip %0, none, %1 : tensor<3x4x5xi8> loc(""("y"))
    func.return %2 : tensor<3x4x5xi8>
  }
  func.func @greater_equal_bcast(%0: tensor<3x4x5xf32> {npu.name = "x"}, %1: tensor<5xf32> {npu.name = "y"}) -> (tensor<3x4x5xi1> {npu.name = "greater_equal"}) attributes {onnx.name = "test_greater_equal_bcast"} {
    %2 = npu.greater_or_equal %0, %1 : tensor<3x4x5xi1> loc(""("greater_equal"))
    func.return %2 : tensor<3x4x5xi1>
  }
  func.func @prelu_broadcast(%0: tensor<3x4x5xf32> {npu.name = "x"}, %1: tensor<5xf32> {npu.name = "slope"}) -> (tensor<3x4x5xf32> {npu.name = "y"}) attributes {onnx.name = "test_prelu_broadcast"} {
    %2 = npu.prelu %0, %1 : tensor<3x4x5xf32> loc(""("y"))
    func.return %2 : tensor<3x4x5xf32>
  }
  func.func @gru_reverse(%0: tensor<3x1x2xf32> {npu.name = "X"}, %1: tensor<1x15x2xf32> {npu.name = "W"}, %2: tensor<1x15x5xf32> {npu.name = "R"}) -> (tensor<3x1x1x5xf32> {npu.name = "Y"}, tensor<1x1x5xf32> {npu.name = "Y_h"}) attributes {onnx.name = "test_gru_reverse"} {
    %3, %4 = npu.gru %0, %1, %2 {direction = "reverse", hidden_size = 5} : tensor<3x1x1x5xf32>, tensor<1x1x5xf32> loc(""(fused["Y", "Y_h"]))
    func.return %3, %4 : tensor<3x1x1x5xf32>, tensor<1x1x5xf32>
  }
  func.func @gru_batchwise(%0: tensor<3x1x2xf32> {npu.name = "X"}, %1: tensor<1x18x2xf32> {npu.name = "W"}, %2: tensor<1x18x6xf32> {npu.name = "R"}) -> (tensor<3x1x1x6xf32> {npu.name = "Y"}, tensor<3x1x6xf32> {npu.name = "Y_h"}) attributes {onnx.name = "test_gru_batchwise"} {
    %3, %4 = npu.gru %0, %1, %2 {hidden_size = 6, layout = 1} : tensor<3x1x1x6xf32>, tensor<3x1x6xf32> loc(""(fused["Y", "Y_h"]))
    func.return %3, %4 : tensor<3x1x1x6xf32>, tensor<3x1x6xf32>
  }
  func.func @convtranspose_kernel_shape(%0: tensor<1x1x3x3xf32> {npu.name = "X"}, %1: tensor<1x2x3x3xf32> {npu.name = "W"}) -> (tensor<1x2x10x8xf32> {npu.name = "Y"}) attributes {onnx.name = "test_convtranspose_kernel_shape"} {
    %2 = npu.conv_transpose %0, %1 {kernel_shape = [3, 3], strides = [3, 2], output_padding = [1, 1], output_shape = [10, 8]} : tensor<1x2x10x8xf32> loc("test"("Y"))
    func.return %2 : tensor<1x2x10x8xf32>
  }
  func.func @dft_irfft_opset19(%0: tensor<1x6x10x2xf32> {npu.name = "x"}) -> (tensor<1x10x10x1xf32> {npu.name = "y"}) attributes {onnx.name = "test_dft_irfft_opset19"} {
    %1 = npu.constant dense<1> : tensor<i64> loc("")
    %2 = npu.dft %0, none, %1 {inverse = true, onesided = true} : tensor<1x10x10x1xf32> loc(""("y"))
    func.return %2 : tensor<1x10x10x1xf32>
  }
  func.func @flatten_axis0(%0: tensor<2x3x4x5xf32> {npu.name = "a"}) -> (tensor<1x120xf32> {npu.name = "b"}) attributes {onnx.name = "test_flatten_axis0"} {
    %1 = npu.flatten %0 {axis = 0} : tensor<1x120xf32> loc(""("b"))
    func.return %1 : tensor<1x120xf32>
  }
  func.func @instancenorm_epsilon(%0: tensor<2x3x4x5xf32> {npu.name = "x"}, %1: tensor<3xf32> {npu.name = "s"}, %2: tensor<3xf32> {npu.name = "bias"}) -> (tensor<2x3x4x5xf32> {npu.name = "y"}) attributes {onnx.name = "test_instancenorm_epsilon"} {
    %3 = npu.instance_normalization %0, %1, %2 {epsilon = 0.01} : tensor<2x3x4x5xf32> loc(""("y"))
    func.return %3 : tensor<2x3x4x5xf32>
  }
  func.func @lrn(%0: tensor<1x5x5x5xf32> {npu.name = "x"}) -> (tensor<1x5x5x5xf32> {npu.name = "y"}) attributes {onnx.name = "test_lrn"} {
    %1 = npu.lrn %0 {alpha = 0.0002, beta = 0.5, bias = 2.0, size = 3} : tensor<1x5x5x5xf32> loc(""("y"))
    func.return %1 : tensor<1x5x5x5xf32>
  }
  func.func @batchnorm_epsilon(%0: tensor<2x3x4x5xf32> {npu.name = "x"}, %1: tensor<3xf32> {npu.name = "s"}, %2: tensor<3xf32> {npu.name = "bias"}, %3: tensor<3xf32> {npu.name = "mean"}, %4: tensor<3xf32> {npu.name = "var"}) -> (tensor<2x3x4x5xf32> {npu.name = "y"}) attributes {onnx.name = "test_batchnorm_epsilon"} {
    %5 = npu.batch_normalization %0, %1, %2, %3, %4 {epsilon = 0.01, momentum = 0.9} : tensor<2x3x4x5xf32> loc(""("y"))
    func.return %5 : tensor<2x3x4x5xf32>
  }
  func.func @batchnorm_epsilon_training_mode(%0: tensor<2x3x4x5xf32> {npu.name = "x"}, %1: tensor<3xf32> {npu.name = "s"}, %2: tensor<3xf32> {npu.name = "bias"}, %3: tensor<3xf32> {npu.name = "mean"}, %4: tensor<3xf32> {npu.name = "var"}) -> (tensor<2x3x4x5xf32> {npu.name = "y"}, tensor<3xf32> {npu.name = "output_mean"}, tensor<3xf32> {npu.name = "output_var"}) attributes {onnx.name = "test_batchnorm_epsilon_training_mode"} {
    %5, %6, %7 = npu.batch_normalization %0, %1, %2, %3, %4 {epsilon = 0.01, training_mode = true} : tensor<2x3x4x5xf32>, tensor<3xf32>, tensor<3xf32> loc(""(fused["y", "output_mean", "output_var"]))
    func.return %5, %6, %7 : tensor<2x3x4x5xf32>, tensor<3xf32>, tensor<3xf32>
  }
  func.func @lstm_batchwise(%0: tensor<3x1x2xf32> {npu.name = "X"}, %1: tensor<1x28x2xf32> {npu.name = "W"}, %2: tensor<1x28x7xf32> {npu.name = "R"}) -> (tensor<3x1x1x7xf32> {npu.name = "Y"}, tensor<3x1x7xf32> {npu.name = "Y_h"}) attributes {onnx.name = "test_lstm_batchwise"} {
    %3, %4 = npu.lstm %0, %1, %2 {hidden_size = 7, layout = 1} : tensor<3x1x1x7xf32>, tensor<3x1x7xf32> loc(""(fused["Y", "Y_h"]))
    func.return %3, %4 : tensor<3x1x1x7xf32>, tensor<3x1x7xf32>
  }
  func.func @stft(%0: tensor<1x128x1xf32> {npu.name = "signal"}, %1: tensor<i64> {npu.name = "frame_step"}, %2: tensor<i64> {npu.name = "frame_length"}) -> (tensor<1x?x?x2xf32, #npu.dims<n0, n1>> {npu.name = "output", onnx.declared_type = tensor<1x15x9x2xf32>}) attributes {onnx.name = "test_stft"} {
    %3 = npu.stft %0, %1, none, %2 {onesided = true} : tensor<1x?x?x2xf32, #npu.dims<n0, n1>> loc(""("output"))
    func.return %3 : tensor<1x?x?x2xf32, #npu.dims<n0, n1>>
  }
  func.func @erf(%0: tensor<3xf32> {npu.name = "x"}) -> (tensor<3xf32> {npu.name = "y"}) attributes {onnx.name = "g"} {
    %1 = npu.erf %0 : tensor<3xf32> loc(""("y"))
    func.return %1 : tensor<3xf32>
  }
  func.func @scan_backwards(%0: tensor<2xf32> {npu.name = "s"}, %1: tensor<2x3xf32> {npu.name = "x"}) -> (tensor<2xf32> {npu.name = "t"}, tensor<2x3xf32> {npu.name = "y"}) attributes {onnx.name = "g"} {
    %2, %3 = npu.scan %0, %1 {num_scan_inputs = 1, scan_input_axes = [1], scan_input_directions = [1], scan_output_axes = [1], scan_output_directions = [1]} : tensor<2xf32>, tensor<2x3xf32> {
    ^bb0(%4: tensor<2xf32>, %5: tensor<2xf32>):
      %6 = npu.add %4, %5 : tensor<2xf32> loc(""("n"))
      %7 = npu.neg %6 : tensor<2xf32> loc(""("o"))
      npu.yield %6, %7 {onnx.name = "b", onnx.inputs = ["a", "r"]}
    } loc(""(fused["t", "y"]))
    func.return %2, %3 : tensor<2xf32>, tensor<2x3xf32>
  }
  func.func @rnn_clip(%0: tensor<2x1x2xf32> {npu.name = "x"}, %1: tensor<1x1x2xf32> {npu.name = "w"}, %2: tensor<1x1x1xf32> {npu.name = "r"}) -> (tensor<2x1x1x1xf32> {npu.name = "y"}) attributes {onnx.name = "g"} {
    %3 = npu.rnn %0, %1, %2 {clip = 0.5, hidden_size = 1} : tensor<2x1x1x1xf32> loc(""("y"))
    func.return %3 : tensor<2x1x1x1xf32>
  }
  func.func @gru_clip(%0: tensor<2x1x2xf32> {npu.name = "x"}, %1: tensor<1x3x2xf32> {npu.name = "w"}, %2: tensor<1x3x1xf32> {npu.name = "r"}) -> (tensor<2x1x1x1xf32> {npu.name = "y"}) attributes {onnx.name = "g"} {
    %3 = npu.gru %0, %1, %2 {clip = 0.5, hidden_size = 1} : tensor<2x1x1x1xf32> loc(""("y"))
    func.return %3 : tensor<2x1x1x1xf32>
  }
  func.func @lstm_clip(%0: tensor<2x1x2xf32> {npu.name = "x"}, %1: tensor<1x4x2xf32> {npu.name = "w"}, %2: tensor<1x4x1xf32> {npu.name = "r"}) -> (tensor<2x1x1x1xf32> {npu.name = "y"}) attributes {onnx.name = "g"} {
    %3 = npu.lstm %0, %1, %2 {clip = 0.5, hidden_size = 1} : tensor<2x1x1x1xf32> loc(""("y"))
    func.return %3 : tensor<2x1x1x1xf32>
  }
}
