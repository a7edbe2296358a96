builtin.module attributes {npu.opset = 21 : i64, onnx.ir_version = 10 : i64, onnx.opsets = [["com.microsoft", 1 : i64]]} {
  func.func @main(%0: tensor<?x4xf32, #npu.dims<n>> {npu.name = "x"}, %1: !npu.opaque<"sequence_type { elem_type { tensor_type { elem_type: 1 shape { dim { dim_param: \22n\22 } dim { dim_value: 4 } } } } }"> {npu.name = "rows"}, %2: !npu.opaque<"optional_type { elem_type { tensor_type { elem_type: 1 shape { dim { dim_value: 4 } } } } }"> {npu.name = "bias"}, %3: tensor<1x2x4xf32> {npu.name = "boxes"}, %4: tensor<1x1x2xf32> {npu.name = "scores"}) -> (tensor<?x4xf32, #npu.dims<m>> {npu.name = "y"}, !npu.opaque<"sequence_type { elem_type { tensor_type { elem_type: 1 shape { dim { dim_param: \22n\22 } dim { dim_value: 2 } } } } }"> {npu.name = "halves"}, tensor<?x3xi64, #npu.dims<k>> {npu.name = "kept"}) attributes {onnx.name = "carried"} {
    %5 = npu.constant dense<"0x2143"> : tensor<4xi4> loc(""("q"))
    %6 = npu.constant dense<0.5> : tensor<f32> loc(""("scale"))
    %7 = npu.opaque %5, %6 {op_type = "DequantizeLinear"} : tensor<4xf32> loc(""("w"))
    %8 = npu.opaque %0 {op_type = "Gelu", domain = "com.microsoft"} : !npu.opaque<""> loc(""("g"))
    %9 = npu.opaque %8, %7 {op_type = "Mul"} : tensor<*xf32> loc(""("a"))
    %10 = npu.opaque %2 {op_type = "OptionalHasElement"} : tensor<i1> loc(""("has"))
    %11 = npu.if %10 : tensor<4xf32> {
      %12 = npu.opaque %2 {op_type = "OptionalGetElement"} : tensor<4xf32> loc(""("got"))
      npu.yield %12 {onnx.name = "given"}
    }, {
      %13 = npu.neg %7 : tensor<4xf32> loc(""("other"))
      npu.yield %13 {onnx.name = "absent"}
    } loc(""("b"))
    %14 = npu.add %0, %11 : tensor<?x4xf32, #npu.dims<n>> loc(""("c"))
    %15 = npu.constant dense<2> : tensor<i64> loc(""("two"))
    %16 = npu.constant dense<true> : tensor<i1> loc(""("yes"))
    %17 = npu.loop %15, %16, %1 : !npu.opaque<"sequence_type { elem_type { tensor_type { elem_type: 1 shape { dim { dim_param: \22n\22 } dim { dim_value: 4 } } } } }"> {
    ^bb0(%18: tensor<i64>, %19: tensor<i1>, %20: !npu.opaque<"sequence_type { elem_type { tensor_type { elem_type: 1 shape { dim { dim_param: \22n\22 } dim { dim_value: 4 } } } } }">):
      %21 = npu.identity %19 : tensor<i1> loc(""("on"))
      %22 = npu.opaque %20, %14 {op_type = "SequenceInsert"} : !npu.opaque<"sequence_type { elem_type { tensor_type { elem_type: 1 shape { dim { dim_param: \22n\22 } dim { dim_value: 4 } } } } }"> loc(""("after"))
      npu.yield %21, %22 {onnx.name = "step", onnx.inputs = ["i", "go", "before"]}
    } loc(""("longer"))
    %23 = npu.opaque %17, %9 {op_type = "SequenceInsert"} : !npu.opaque<"sequence_type { elem_type { tensor_type { elem_type: 1 } } }"> loc(""("all"))
    %24 = npu.opaque %23 {op_type = "ConcatFromSequence", parameters = {axis = 0 : i64}} : tensor<?x4xf32, #npu.dims<m>> loc(""("y"))
    %25 = npu.opaque %14, %15 {op_type = "SplitToSequence", parameters = {axis = 1 : i64}} : !npu.opaque<"sequence_type { elem_type { tensor_type { elem_type: 1 shape { dim { dim_param: \22n\22 } dim { dim_value: 2 } } } } }"> loc(""("halves"))
    %26 = npu.constant dense<[2]> : tensor<1xi64> loc(""("most"))
    %27 = npu.opaque %3, %4, %26 {op_type = "NonMaxSuppression"} : tensor<?x3xi64, #npu.dims<k>> loc(""("kept"))
    func.return %24, %25, %27 : tensor<?x4xf32, #npu.dims<m>>, !npu.opaque<"sequence_type { elem_type { tensor_type { elem_type: 1 shape { dim { dim_param: \22n\22 } dim { dim_value: 2 } } } } }">, tensor<?x3xi64, #npu.dims<k>>
  }
}

