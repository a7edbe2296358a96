// RUN: NPU_ROUNDTRIP | npu-opt -p npu-infer-shapes | filecheck %s

// CHECK-LABEL: @branches
func.func @branches(%c: tensor<i1>, %x: tensor<?x4xf32, #npu.dims<n>>, %y: tensor<?x4xf32, #npu.dims<m>>) {
  // CHECK: %either = npu.if %c : tensor<?x4xf32, #npu.dims<n0>>
  %either = npu.if %c : tensor<*xf32> {
    // The branch may not run, so n = m holds inside it only.
    %both = npu.pack %x, %y : tensor<*xf32>
    npu.yield %x
  }, {
    npu.yield %y
  }
  // CHECK: %after = npu.neg %y : tensor<?x4xf32, #npu.dims<m>>
  %after = npu.neg %y : tensor<*xf32>
  func.return
}

// CHECK-LABEL: @loop
func.func @loop(%x: tensor<?x4xf32, #npu.dims<n>>) {
  %three = npu.constant dense<3> : tensor<i64>
  // CHECK: %kept, %grown, %rows = npu.loop %three, none, %x, %x : tensor<?x4xf32, #npu.dims<n>>, tensor<?x4xf32, #npu.dims<n1>>, tensor<3x?x4xf32, #npu.dims<n>>
  %kept, %grown, %rows = npu.loop %three, none, %x, %x : tensor<*xf32>, tensor<*xf32>, tensor<*xf32> {
  ^bb0(%trip: tensor<i64>, %going: tensor<i1>, %a: tensor<*xf32>, %b: tensor<*xf32>):
    %longer = npu.concat %b, %a {axis = 0} : tensor<*xf32>
    npu.yield %going, %a, %longer, %a
  }
  func.return
}

// CHECK-LABEL: @scan
func.func @scan(%start: tensor<4xf32>, %rows: tensor<?x4xf32, #npu.dims<t>>) {
  // CHECK: %total, %sums = npu.scan {{.*}} : tensor<4xf32>, tensor<4x?xf32, #npu.dims<t>>
  %total, %sums = npu.scan %start, %rows {num_scan_inputs = 1, scan_output_axes = [1]} : tensor<*xf32>, tensor<*xf32> {
  ^bb0(%state: tensor<*xf32>, %row: tensor<*xf32>):
    %sum = npu.add %state, %row : tensor<*xf32>
    npu.yield %sum, %sum
  }
  func.return
}

// CHECK-LABEL: @carried
func.func @carried(%x: tensor<?xf32, #npu.dims<n>>) {
  %custom = npu.opaque %x {op_type = "Warp", domain = "example", parameters = {strength = 2 : i64}, npu.proven_shapes} : tensor<?x3xf32, #npu.dims<n>>
  // CHECK: %later = npu.neg %custom : tensor<?x3xf32, #npu.dims<n>>
  %later = npu.neg %custom : tensor<*xf32>
  // CHECK: %defined = npu.composite %x {op_type = "Softsign"} : tensor<?xf32, #npu.dims<n>>
  %defined = npu.composite %x {op_type = "Softsign"} : tensor<*xf32> {
  ^bb0(%a: tensor<*xf32>):
    %one = npu.constant dense<1.0> : tensor<f32>
    %size = npu.abs %a : tensor<*xf32>
    %more = npu.add %size, %one : tensor<*xf32>
    %ratio = npu.div %a, %more : tensor<*xf32>
    npu.yield %ratio
  }
  func.return
}

// CHECK-LABEL: @caller
// CHECK-SAME: -> tensor<2x?xf32, #npu.dims<rows>>
func.func @caller(%x: tensor<?xf32, #npu.dims<rows>>) -> tensor<*xf32> {
  %given = tensor.cast %x : tensor<?xf32, #npu.dims<rows>> to tensor<?xf32, #npu.dims<n>>
  %r = func.call @twice(%given) : (tensor<?xf32, #npu.dims<n>>) -> tensor<*xf32>
  func.return %r : tensor<*xf32>
}

func.func private @twice(%x: tensor<?xf32, #npu.dims<n>>) -> tensor<*xf32> {
  %r = npu.pack %x, %x : tensor<*xf32>
  func.return %r : tensor<*xf32>
}
