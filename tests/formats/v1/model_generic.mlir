"builtin.module"() ({
  "func.func"() <{sym_name = "main", function_type = (tensor<?x?x4xf32, #npu.dims<batch, "seq len">>, tensor<80xf32>) -> (tensor<?x?x80xf32, #npu.dims<batch, "seq len">>, tensor<i64>), arg_attrs = [{npu.name = "x"}, {npu.name = "bias", npu.default = #npu.dense<[1.0, 0.0, -2.0, -1.0, 0.0, -1.0, 0.0, 1.0, -1.0, -2.0, -1.0, 0.0, 0.0, -2.0, 0.0, -2.0, 0.0, 1.0, -2.0, 1.0, -2.0, 0.0, 0.0, -2.0, 1.0, 0.0, -1.0, -2.0, -2.0, 0.0, -1.0, 0.0, 1.0, 0.0, 0.0, 0.0, -1.0, -2.0, 0.0, -2.0, -2.0, 0.0, 0.0, -1.0, 0.0, 1.0, 1.0, 1.0, -2.0, -2.0, -1.0, 0.0, 0.0, 0.0, 1.0, -2.0, -2.0, -1.0, -2.0, 0.0, -1.0, 1.0, -1.0, -1.0, -1.0, -2.0, 1.0, 1.0, -1.0, 0.0, 1.0, -1.0, 1.0, -1.0, -2.0, -2.0, 0.0, -2.0, -2.0, 0.0] : tensor<80xf32>>}], res_attrs = [{npu.name = "y"}, {npu.name = "rank"}]}> ({
  ^bb0(%0: tensor<?x?x4xf32, #npu.dims<batch, "seq len">>, %1: tensor<80xf32>):
    %2 = "npu.constant"() <{value = #npu.weights<"model.9354ac2cdc45d5b6.weights", offset = 0, crc32 = 0xB63A552D : tensor<4x80xf32>>}> : () -> tensor<4x80xf32> loc(""("w"))
    %3 = "npu.mat_mul"(%0, %2) : (tensor<?x?x4xf32, #npu.dims<batch, "seq len">>, tensor<4x80xf32>) -> tensor<?x?x80xf32, #npu.dims<batch, "seq len">> loc("project"("p"))
    %4 = "npu.add"(%3, %1) : (tensor<?x?x80xf32, #npu.dims<batch, "seq len">>, tensor<80xf32>) -> tensor<?x?x80xf32, #npu.dims<batch, "seq len">> loc("shift"("q"))
    %5 = "npu.rank"(%4) {onnx.inner_names = ["", "s"]} : (tensor<?x?x80xf32, #npu.dims<batch, "seq len">>) -> tensor<i32> loc("")
    %6 = "npu.cast"(%5) : (tensor<i32>) -> tensor<i64> loc(""("rank"))
    %7 = "npu.flatten"(%4) <{axis = 1 : i64}> : (tensor<?x?x80xf32, #npu.dims<batch, "seq len">>) -> tensor<?x?xf32, #npu.dims<batch, 80 * "seq len">> loc("")
    %8 = "npu.softmax"(%7) <{axis = 1 : i64}> : (tensor<?x?xf32, #npu.dims<batch, 80 * "seq len">>) -> tensor<?x?xf32, #npu.dims<batch, 80 * "seq len">> loc("")
    %9 = "npu.shape"(%4) : (tensor<?x?x80xf32, #npu.dims<batch, "seq len">>) -> tensor<3xi64> loc("")
    %10 = "npu.reshape"(%8, %9) : (tensor<?x?xf32, #npu.dims<batch, 80 * "seq len">>, tensor<3xi64>) -> tensor<?x?x80xf32, #npu.dims<batch, "seq len">> loc(""("y"))
    "func.return"(%10, %6) : (tensor<?x?x80xf32, #npu.dims<batch, "seq len">>, tensor<i64>) -> ()
  }) {onnx.name = "demo"} : () -> ()
}) {npu.opset = 11 : i64, onnx.ir_version = 7 : i64, onnx.doc_string = "A \22frozen\22 model", onnx.metadata_props = [["größe", "small"]]} : () -> ()
