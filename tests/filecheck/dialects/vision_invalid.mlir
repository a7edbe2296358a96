// RUN: npu-opt %s --split-input-file --verify-diagnostics

func.func @f(%b: tensor<1x3x5xf32>, %s: tensor<*xf32>) {
  // expected-error @+1 {{must be equal, but are 5 and 4}}
  %y = npu.non_max_suppression %b, %s : tensor<*xi64>
  func.return
}

// -----

func.func @f(%b: tensor<1x3x4xf32>, %s: tensor<1x1x2xf32>) {
  // expected-error @+1 {{'scores' and what the other operands call for}}
  %y = npu.non_max_suppression %b, %s : tensor<*xi64>
  func.return
}

// -----

func.func @f(%b: tensor<*xf32>, %m: tensor<2xi64>) {
  // expected-error @+1 {{'max_output_boxes_per_class' must have one element}}
  %y = npu.non_max_suppression %b, %b, %m : tensor<*xi64>
  func.return
}

// -----

func.func @f(%x: tensor<*xf32>, %r: tensor<*xf16>, %i: tensor<*xi64>) {
  // expected-error @+1 {{'rois' must have the element type of 'x', f32, not f16}}
  %y = npu.roi_align %x, %r, %i : tensor<*xf32>
  func.return
}

// -----

func.func @f(%x: tensor<*xf32>, %r: tensor<2x4xf32>, %i: tensor<3xi64>) {
  // expected-error @+1 {{'batch_indices' and what}}
  %y = npu.roi_align %x, %r, %i : tensor<*xf32>
  func.return
}

// -----

func.func @f(%x: tensor<*xf32>, %i: tensor<*xi64>) {
  // expected-error @+1 {{'sampling_ratio' must be 0 or more}}
  %y = npu.roi_align %x, %x, %i {sampling_ratio = -1} : tensor<*xf32>
  func.return
}

// -----

func.func @f(%x: tensor<*xf32>) {
  // expected-error @+1 {{'pooled_shape' must be two sizes}}
  %y = npu.max_roi_pool %x, %x {pooled_shape = [2]} : tensor<*xf32>
  func.return
}

// -----

func.func @f(%x: tensor<1x1x2xf32>, %i: tensor<1x1x3xi64>) {
  // expected-error @+1 {{'indices' and what}}
  %y = npu.max_unpool %x, %i {kernel_shape = [2]} : tensor<*xf32>
  func.return
}

// -----

func.func @f(%x: tensor<*xf32>, %i: tensor<*xi64>) {
  // expected-error @+1 {{'kernel_shape' must have from 1 to}}
  %y = npu.max_unpool %x, %i {kernel_shape = []} : tensor<*xf32>
  func.return
}

// -----

func.func @f(%x: tensor<*xf32>, %i: tensor<2xi64>, %b: tensor<3xi64>) {
  // expected-error @+1 {{'block_shape' and what}}
  %y = npu.col2im %x, %i, %b : tensor<*xf32>
  func.return
}

// -----

func.func @f(%x: tensor<*xf32>, %i: tensor<0xi64>) {
  // expected-error @+1 {{'image_shape' is empty}}
  %y = npu.col2im %x, %i, %i : tensor<*xf32>
  func.return
}

// -----

func.func @f(%x: tensor<1x2x3x3xf32>, %w: tensor<1x2x2x2xf32>, %o: tensor<1x4x2x2xf32>) {
  // expected-error @+1 {{'offset' and what}}
  %y = npu.deform_conv %x, %w, %o : tensor<*xf32>
  func.return
}

// -----

func.func @f(%x: tensor<1x2x3x3xf32>, %w: tensor<1x2x2x2xf32>, %o: tensor<*xf32>) {
  // expected-error @+1 {{the 2 channels don't divide into 3 offset groups}}
  %y = npu.deform_conv %x, %w, %o {offset_group = 3} : tensor<*xf32>
  func.return
}

// -----

func.func @f(%x: tensor<2xf32>) {
  // expected-error @+1 {{axis 1 is out of range}}
  %y = npu.unique %x {axis = 1} : tensor<*xf32>
  func.return
}

// -----

func.func @f(%x: tensor<2x3xf32>) {
  // expected-error @+1 {{the rows and the columns of 'x' must be equal}}
  %y = npu.det %x : tensor<*xf32>
  func.return
}

// -----

func.func @f(%x: tensor<2x3xf32>) {
  // expected-error @+1 {{'dtype' must be one of}}
  %y = npu.multinomial %x {dtype = 1} : tensor<*xi32>
  func.return
}
