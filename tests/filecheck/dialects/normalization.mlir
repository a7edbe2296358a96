// RUN: npu-opt %s --print-op-generic | npu-opt -p npu-infer-shapes | filecheck %s

// CHECK-LABEL: @normalization
func.func @normalization(
    %x: tensor<?x6x?x8xf16, #npu.dims<b, s>>,
    %last: tensor<8xf16>,
    %each: tensor<6xf16>,
    %wide: tensor<6xf32>,
    %any: tensor<*xf16>) {
  %softmax = npu.softmax %x {axis = 1} : tensor<*xf16>
  // CHECK: %softmax = npu.softmax %x {axis = 1} : tensor<?x6x?x8xf16, #npu.dims<b, s>>
  %log = npu.log_softmax %x : tensor<*xf16>
  // CHECK: %log = npu.log_softmax %x : tensor<?x6x?x8xf16, #npu.dims<b, s>>
  %unranked = npu.softmax %any {axis = 7} : tensor<*xf16>
  // CHECK: %unranked = npu.softmax %any {axis = 7} : tensor<*xf16>
  %layer, %mean, %inverse = npu.layer_normalization %x, %last, %last {axis = 2} : tensor<*xf16>, tensor<*xf32>, tensor<*xf32>
  // CHECK: %layer, %mean, %inverse = npu.layer_normalization %x, %last, %last {axis = 2} : tensor<?x6x?x8xf16, #npu.dims<b, s>>, tensor<?x6x1x1xf32, #npu.dims<b>>, tensor<?x6x1x1xf32, #npu.dims<b>>
  %rms = npu.rms_normalization %x, %last {epsilon = 0.5} : tensor<*xf16>
  // CHECK: %rms = npu.rms_normalization %x, %last {epsilon = 0.5} : tensor<?x6x?x8xf16, #npu.dims<b, s>>
  %batch = npu.batch_normalization %x, %each, %each, %wide, %wide : tensor<*xf16>
  // CHECK: %batch = npu.batch_normalization %x, %each, %each, %wide, %wide : tensor<?x6x?x8xf16, #npu.dims<b, s>>
  %trained, %m, %v = npu.batch_normalization %x, %each, %each, %wide, %wide {training_mode = true} : tensor<*xf16>, tensor<*xf32>, tensor<*xf32>
  // CHECK: %trained, %m, %v = npu.batch_normalization %x, %each, %each, %wide, %wide {training_mode = true} : tensor<?x6x?x8xf16, #npu.dims<b, s>>, tensor<6xf32>, tensor<6xf32>
  %instance = npu.instance_normalization %x, %each, %each : tensor<*xf16>
  // CHECK: %instance = npu.instance_normalization %x, %each, %each : tensor<?x6x?x8xf16, #npu.dims<b, s>>
  %group = npu.group_normalization %x, %each, %each {num_groups = 3} : tensor<*xf16>
  // CHECK: %group = npu.group_normalization %x, %each, %each {num_groups = 3} : tensor<?x6x?x8xf16, #npu.dims<b, s>>
  %lp = npu.lp_normalization %x {axis = 1, p = 1} : tensor<*xf16>
  // CHECK: %lp = npu.lp_normalization %x {axis = 1, p = 1} : tensor<?x6x?x8xf16, #npu.dims<b, s>>
  %lrn = npu.lrn %x {size = 3} : tensor<*xf16>
  // CHECK: %lrn = npu.lrn %x {size = 3} : tensor<?x6x?x8xf16, #npu.dims<b, s>>
  func.return
}

// CHECK-LABEL: @learns_the_width
func.func @learns_the_width(%x: tensor<?x?xf32, #npu.dims<b, w>>, %scale: tensor<8xf32>) {
  %y = npu.layer_normalization %x, %scale : tensor<*xf32>
  // CHECK: %y = npu.layer_normalization %x, %scale : tensor<?x8xf32, #npu.dims<b>>
  func.return
}
