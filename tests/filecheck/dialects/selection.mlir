// RUN: npu-opt %s --print-op-generic | npu-opt -p npu-infer-shapes | filecheck %s

// CHECK-LABEL: @selection
func.func @selection(
    %x: tensor<?x3xf32, #npu.dims<b>>,
    %mask: tensor<3xi1>,
    %lengths: tensor<?xi64, #npu.dims<b>>,
    %cache: tensor<?x?x8xf16, #npu.dims<b, t>>,
    %new: tensor<?x?x8xf16, #npu.dims<b, s>>) {
  %fixed = npu.constant dense<[true, false, true]> : tensor<3xi1>
  %marks = npu.hardmax %x {axis = 0} : tensor<*xf32>
  // CHECK: %marks = npu.hardmax %x {axis = 0} : tensor<?x3xf32, #npu.dims<b>>
  %eye = npu.eye_like %x {dtype = 9, k = 1} : tensor<*xi1>
  // CHECK: %eye = npu.eye_like %x {dtype = 9, k = 1} : tensor<?x3xi1, #npu.dims<b>>
  %two = npu.compress %x, %fixed {axis = 1} : tensor<*xf32>
  // CHECK: %two = npu.compress %x, %fixed {axis = 1} : tensor<?x2xf32, #npu.dims<b>>
  %some = npu.compress %x, %mask : tensor<*xf32>
  // CHECK: %some = npu.compress %x, %mask : tensor<?xf32, #npu.dims<n0>>
  %reversed = npu.reverse_sequence %x, %lengths {batch_axis = 0, time_axis = 1} : tensor<*xf32>
  // CHECK: %reversed = npu.reverse_sequence %x, %lengths {batch_axis = 0, time_axis = 1} : tensor<?x3xf32, #npu.dims<b>>
  %present = npu.tensor_scatter %cache, %new, %lengths {mode = "circular"} : tensor<*xf16>
  // CHECK: %present = npu.tensor_scatter %cache, %new, %lengths {mode = "circular"} : tensor<?x?x8xf16, #npu.dims<b, t>>
  func.return
}
