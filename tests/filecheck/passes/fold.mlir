// RUN: npu-opt %s -p npu-fold | filecheck %s
// RUN: npu-opt %s -p 'npu-fold{budget=0}' | filecheck %s --check-prefix=TIGHT

// CHECK-LABEL: @reshape_target
func.func @reshape_target(%x: tensor<?x?x8xf32, #npu.dims<b, s>>) -> tensor<*xf32> {
  // CHECK-NEXT: %[[TARGET:.*]] = npu.constant dense<[0, 0, 2, 4]>
  // CHECK-NEXT: npu.reshape %x, %[[TARGET]] :
  %front = npu.shape %x {end = 2} : tensor<2xi64>
  %heads = npu.constant dense<[2, 4]> : tensor<2xi64>
  %target = npu.concat %front, %heads {axis = 0} : tensor<4xi64>
  %r = npu.reshape %x, %target : tensor<*xf32>
  func.return %r : tensor<*xf32>
}

// With b = 0 a -1 beside it would have no meaning, so the target stays computed.
// CHECK-LABEL: @minus_one_is_not_always_safe
func.func @minus_one_is_not_always_safe(%x: tensor<?x?x8xf32, #npu.dims<b, s>>, %y: tensor<?x?xf32, #npu.dims<b, 8 * s>>) -> tensor<*xf32> {
  // CHECK-NEXT: %target = npu.shape %y
  %target = npu.shape %y : tensor<2xi64>
  %r = npu.reshape %x, %target : tensor<*xf32>
  func.return %r : tensor<*xf32>
}

// CHECK-LABEL: @one_computation_for_each_expression
func.func @one_computation_for_each_expression(%x: tensor<?x?xf32, #npu.dims<n, m>>) -> (tensor<1xi64>, tensor<1xi64>) {
  // CHECK-NEXT: %[[M:.*]] = npu.shape %x {start = 1
  // CHECK-NEXT: func.return %[[M]], %[[M]]
  %a = npu.shape %x {start = 1} : tensor<1xi64>
  %turned = npu.transpose %x : tensor<*xf32>
  %b = npu.shape %turned {end = 1} : tensor<1xi64>
  func.return %a, %b : tensor<1xi64>, tensor<1xi64>
}

// Unlike a size, an integer in a tensor may be too large for f32.
// CHECK-LABEL: @data_is_no_size
func.func @data_is_no_size(%x: tensor<?xf32, #npu.dims<n>>, %ids: tensor<2xi64>) -> (tensor<1xi64>, tensor<2xi64>) {
  // CHECK: npu.cast %ids
  %shape = npu.shape %x : tensor<1xi64>
  %same = npu.identity %ids : tensor<2xi64>
  %float = npu.cast %ids : tensor<2xf32>
  %back = npu.cast %float : tensor<2xi64>
  func.return %shape, %back : tensor<1xi64>, tensor<2xi64>
}

// CHECK-LABEL: @known_branch
func.func @known_branch(%x: tensor<?x4xf32, #npu.dims<n>>, %t: !npu.token) -> tensor<*xf32> {
  // CHECK-NEXT: %taken = npu.neg %x after(%t) : tensor<?x4xf32, #npu.dims<n>>
  // CHECK-NEXT: func.return %taken
  %rank = npu.rank %x : tensor<i32>
  %two = npu.constant dense<2> : tensor<i32>
  %is_matrix = npu.equal %rank, %two : tensor<i1>
  %r = npu.if %is_matrix after(%t) : tensor<*xf32> {
    %taken = npu.neg %x : tensor<*xf32>
    npu.yield %taken
  }, {
    npu.yield %x
  }
  func.return %r : tensor<*xf32>
}

// CHECK-LABEL: @loops
func.func @loops() -> (tensor<i64>, tensor<i64>) {
  // CHECK: %sum = npu.constant dense<45>
  // CHECK: %too_long = npu.loop
  %zero = npu.constant dense<0> : tensor<i64>
  %ten = npu.constant dense<10> : tensor<i64>
  %sum = npu.loop %ten, none, %zero : tensor<i64> {
  ^bb0(%trip: tensor<i64>, %going: tensor<i1>, %total: tensor<i64>):
    %next = npu.add %total, %trip : tensor<i64>
    npu.yield %going, %next
  }
  %many = npu.constant dense<1000000000000> : tensor<i64>
  %too_long = npu.loop %many, none, %zero : tensor<i64> {
  ^bb0(%trip: tensor<i64>, %going: tensor<i1>, %total: tensor<i64>):
    npu.yield %going, %trip
  }
  func.return %sum, %too_long : tensor<i64>, tensor<i64>
}

// CHECK-LABEL: @budget
// TIGHT-LABEL: @budget
func.func @budget() -> (tensor<*xf32>, tensor<*xf32>) {
  // CHECK: %small = npu.constant dense<0.0> : tensor<1000xf32>
  // CHECK: %large = npu.constant_of_shape
  // TIGHT: %small = npu.constant_of_shape
  %thousand = npu.constant dense<[1000]> : tensor<1xi64>
  %small = npu.constant_of_shape %thousand : tensor<*xf32>
  %million = npu.constant dense<[1000000]> : tensor<1xi64>
  %large = npu.constant_of_shape %million : tensor<*xf32>
  func.return %small, %large : tensor<*xf32>, tensor<*xf32>
}

// CHECK-LABEL: @left_alone
func.func @left_alone() -> (tensor<2xf32>, tensor<2xf32>, tensor<i32>) {
  // CHECK: npu.dequantize_linear
  // CHECK: npu.random_uniform_like
  // CHECK: npu.div
  %bytes = npu.constant dense<[1, 2]> : tensor<2xi8>
  %scale = npu.constant dense<0.5> : tensor<f32>
  %weight = npu.dequantize_linear %bytes, %scale : tensor<2xf32>
  %like = npu.constant dense<0.0> : tensor<2xf32>
  %noise = npu.random_uniform_like %like : tensor<2xf32>
  %zero = npu.constant dense<0> : tensor<i32>
  %fails = npu.div %zero, %zero : tensor<i32>
  func.return %weight, %noise, %fails : tensor<2xf32>, tensor<2xf32>, tensor<i32>
}

// A control edge is no cost that building the size again could save.
// CHECK-LABEL: @ordered_size
func.func @ordered_size(%x: tensor<?xf32, #npu.dims<n>>) -> tensor<1xi64> {
  // CHECK: %shape = npu.shape %x
  // CHECK-NEXT: %square = npu.mul %shape, %shape after(%start)
  %start = npu.start_of_sequence : !npu.token
  %shape = npu.shape %x : tensor<1xi64>
  %square = npu.mul %shape, %shape after(%start) : tensor<1xi64>
  func.return %square : tensor<1xi64>
}
