"builtin.module"() ({
  "func.func"() <{sym_name = "non_max_suppression", function_type = (tensor<1x6x4xf32>, tensor<1x2x6xf32>, tensor<1xi64>, tensor<1xf32>, tensor<1xf32>) -> tensor<?x3xi64>}> ({
  ^bb0(%0: tensor<1x6x4xf32>, %1: tensor<1x2x6xf32>, %2: tensor<1xi64>, %3: tensor<1xf32>, %4: tensor<1xf32>):
    %5 = "npu.non_max_suppression"(%0, %1, %2, %3, %4) <{center_point_box = true}> : (tensor<1x6x4xf32>, tensor<1x2x6xf32>, tensor<1xi64>, tensor<1xf32>, tensor<1xf32>) -> tensor<?x3xi64>
    "func.return"(%5) : (tensor<?x3xi64>) -> ()
  }) : () -> ()
  "func.func"() <{sym_name = "roi_align", function_type = (tensor<2x1x4x4xf32>, tensor<1x4xf32>, tensor<1xi64>) -> tensor<1x1x2x3xf32>}> ({
  ^bb0(%0: tensor<2x1x4x4xf32>, %1: tensor<1x4xf32>, %2: tensor<1xi64>):
    %3 = "npu.roi_align"(%0, %1, %2) <{coordinate_transformation_mode = "output_half_pixel", mode = "max", output_height = 2 : i64, output_width = 3 : i64, sampling_ratio = 1 : i64, spatial_scale = 5.000000e-01 : f32}> : (tensor<2x1x4x4xf32>, tensor<1x4xf32>, tensor<1xi64>) -> tensor<1x1x2x3xf32>
    "func.return"(%3) : (tensor<1x1x2x3xf32>) -> ()
  }) : () -> ()
  "func.func"() <{sym_name = "max_roi_pool", function_type = (tensor<1x1x4x4xf32>, tensor<1x5xf32>) -> tensor<1x1x2x2xf32>}> ({
  ^bb0(%0: tensor<1x1x4x4xf32>, %1: tensor<1x5xf32>):
    %2 = "npu.max_roi_pool"(%0, %1) <{pooled_shape = [2 : i64, 2 : i64], spatial_scale = 5.000000e-01 : f32}> : (tensor<1x1x4x4xf32>, tensor<1x5xf32>) -> tensor<1x1x2x2xf32>
    "func.return"(%2) : (tensor<1x1x2x2xf32>) -> ()
  }) : () -> ()
  "func.func"() <{sym_name = "unique", function_type = (tensor<2x3xi64>) -> (tensor<2x?xi64>, tensor<?xi64>, tensor<3xi64>, tensor<?xi64>)}> ({
  ^bb0(%0: tensor<2x3xi64>):
    %1, %2, %3, %4 = "npu.unique"(%0) <{axis = 1 : i64, sorted = false}> : (tensor<2x3xi64>) -> (tensor<2x?xi64>, tensor<?xi64>, tensor<3xi64>, tensor<?xi64>)
    "func.return"(%1, %2, %3, %4) : (tensor<2x?xi64>, tensor<?xi64>, tensor<3xi64>, tensor<?xi64>) -> ()
  }) : () -> ()
  "func.func"() <{sym_name = "col2im", function_type = (tensor<1x4x6xf32>, tensor<2xi64>, tensor<2xi64>) -> tensor<1x?x?x?xf32>}> ({
  ^bb0(%0: tensor<1x4x6xf32>, %1: tensor<2xi64>, %2: tensor<2xi64>):
    %3 = "npu.col2im"(%0, %1, %2) <{dilations = [2 : i64, 1 : i64], pads = [1 : i64, 0 : i64, 0 : i64, 0 : i64], strides = [1 : i64, 2 : i64]}> : (tensor<1x4x6xf32>, tensor<2xi64>, tensor<2xi64>) -> tensor<1x?x?x?xf32>
    "func.return"(%3) : (tensor<1x?x?x?xf32>) -> ()
  }) : () -> ()
  "func.func"() <{sym_name = "max_unpool", function_type = (tensor<1x1x3xf32>, tensor<1x1x3xi64>) -> tensor<1x1x5xf32>}> ({
  ^bb0(%0: tensor<1x1x3xf32>, %1: tensor<1x1x3xi64>):
    %2 = "npu.max_unpool"(%0, %1) <{kernel_shape = [2 : i64], pads = [1 : i64, 0 : i64], strides = [2 : i64]}> : (tensor<1x1x3xf32>, tensor<1x1x3xi64>) -> tensor<1x1x5xf32>
    "func.return"(%2) : (tensor<1x1x5xf32>) -> ()
  }) : () -> ()
  "func.func"() <{sym_name = "deform_conv", function_type = (tensor<1x2x3x3xf32>, tensor<2x1x2x1xf32>, tensor<1x8x2x2xf32>, tensor<2xf32>, tensor<1x4x2x2xf32>) -> tensor<1x2x2x2xf32>}> ({
  ^bb0(%0: tensor<1x2x3x3xf32>, %1: tensor<2x1x2x1xf32>, %2: tensor<1x8x2x2xf32>, %3: tensor<2xf32>, %4: tensor<1x4x2x2xf32>):
    %5 = "npu.deform_conv"(%0, %1, %2, %3, %4) <{dilations = [2 : i64, 1 : i64], group = 2 : i64, kernel_shape = [2 : i64, 1 : i64], offset_group = 2 : i64, pads = [1 : i64, 0 : i64, 0 : i64, 0 : i64], strides = [1 : i64, 2 : i64]}> : (tensor<1x2x3x3xf32>, tensor<2x1x2x1xf32>, tensor<1x8x2x2xf32>, tensor<2xf32>, tensor<1x4x2x2xf32>) -> tensor<1x2x2x2xf32>
    "func.return"(%5) : (tensor<1x2x2x2xf32>) -> ()
  }) : () -> ()
  "func.func"() <{sym_name = "det", function_type = (tensor<2x2x2xf32>) -> tensor<2xf32>}> ({
  ^bb0(%0: tensor<2x2x2xf32>):
    %1 = "npu.det"(%0) : (tensor<2x2x2xf32>) -> tensor<2xf32>
    "func.return"(%1) : (tensor<2xf32>) -> ()
  }) : () -> ()
  "func.func"() <{sym_name = "mel_weight_matrix", function_type = (tensor<i64>, tensor<i64>, tensor<i64>, tensor<f32>, tensor<f32>) -> tensor<?x?xf64>}> ({
  ^bb0(%0: tensor<i64>, %1: tensor<i64>, %2: tensor<i64>, %3: tensor<f32>, %4: tensor<f32>):
    %5 = "npu.mel_weight_matrix"(%0, %1, %2, %3, %4) <{output_datatype = 11 : i64}> : (tensor<i64>, tensor<i64>, tensor<i64>, tensor<f32>, tensor<f32>) -> tensor<?x?xf64>
    "func.return"(%5) : (tensor<?x?xf64>) -> ()
  }) : () -> ()
  "func.func"() <{sym_name = "multinomial", function_type = (tensor<1x3xf32>) -> tensor<1x2xi64>}> ({
  ^bb0(%0: tensor<1x3xf32>):
    %1 = "npu.multinomial"(%0) <{dtype = 7 : i64, sample_size = 2 : i64, seed = 3.000000e+00 : f32}> : (tensor<1x3xf32>) -> tensor<1x2xi64>
    "func.return"(%1) : (tensor<1x2xi64>) -> ()
  }) : () -> ()
}) : () -> ()
