// RUN: npu-opt %s --print-op-generic | npu-opt -p npu-infer-shapes | filecheck %s

// CHECK-LABEL: @grid_sample
func.func @grid_sample(
    %x: tensor<?x3x?x?xf16, #npu.dims<b, h, w>>,
    %grid: tensor<?x?x5x2xf32, #npu.dims<b, r>>,
    %any: tensor<*xf16>) {
  %y = npu.grid_sample %x, %grid {align_corners = true, mode = "cubic", padding_mode = "border"} : tensor<*xf16>
  // CHECK: %y = npu.grid_sample %x, %grid {align_corners = true, mode = "cubic", padding_mode = "border"} : tensor<?x3x?x5xf16, #npu.dims<b, r>>
  %ranked = npu.grid_sample %any, %grid : tensor<*xf16>
  // CHECK: %ranked = npu.grid_sample %any, %grid : tensor<?x?x?x5xf16, #npu.dims<b, ?, r>>
  func.return
}
