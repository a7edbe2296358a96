// RUN: npu-opt %s --print-op-generic | npu-opt -p npu-infer-shapes | filecheck %s

// CHECK-LABEL: @activations
func.func @activations(%x: tensor<?x8xf16, #npu.dims<b>>, %slope: tensor<4x1x8xf16>, %any: tensor<*xf32>) {
  %relu = npu.relu %x : tensor<*xf16>
  // CHECK: %relu = npu.relu %x : tensor<?x8xf16, #npu.dims<b>>
  %sigmoid = npu.sigmoid %x : tensor<*xf16>
  // CHECK: %sigmoid = npu.sigmoid %x : tensor<?x8xf16, #npu.dims<b>>
  %hard_swish = npu.hard_swish %x : tensor<*xf16>
  // CHECK: %hard_swish = npu.hard_swish %x : tensor<?x8xf16, #npu.dims<b>>
  %softplus = npu.softplus %x : tensor<*xf16>
  // CHECK: %softplus = npu.softplus %x : tensor<?x8xf16, #npu.dims<b>>
  %leaky = npu.leaky_relu %x {alpha = 0.25} : tensor<*xf16>
  // CHECK: %leaky = npu.leaky_relu %x {alpha = 0.25} : tensor<?x8xf16, #npu.dims<b>>
  %elu = npu.elu %x {alpha = 2.0} : tensor<*xf16>
  // CHECK: %elu = npu.elu %x {alpha = 2.0} : tensor<?x8xf16, #npu.dims<b>>
  %selu = npu.selu %x {alpha = 2.0, gamma = 3.0} : tensor<*xf16>
  // CHECK: %selu = npu.selu %x {alpha = 2.0, gamma = 3.0} : tensor<?x8xf16, #npu.dims<b>>
  %gelu = npu.gelu %x {approximate = "tanh"} : tensor<*xf16>
  // CHECK: %gelu = npu.gelu %x {approximate = "tanh"} : tensor<?x8xf16, #npu.dims<b>>
  %hard = npu.hard_sigmoid %x {alpha = 0.5, beta = 0.25} : tensor<*xf16>
  // CHECK: %hard = npu.hard_sigmoid %x {alpha = 0.5, beta = 0.25} : tensor<?x8xf16, #npu.dims<b>>
  %prelu = npu.prelu %x, %slope : tensor<*xf16>
  // CHECK: %prelu = npu.prelu %x, %slope : tensor<4x?x8xf16, #npu.dims<b>>
  %unranked = npu.relu %any : tensor<*xf32>
  // CHECK: %unranked = npu.relu %any : tensor<*xf32>
  func.return
}
