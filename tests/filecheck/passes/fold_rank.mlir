// RUN: npu-opt %s -p npu-fold | filecheck %s
// RUN: npu-opt %s -p npu-fold,npu-fold | filecheck %s
// RUN: xdsl-opt %s -p npu-fold | filecheck %s
// RUN: xdsl-opt %s -p canonicalize | filecheck %s

// CHECK-LABEL: @known
func.func @known(%a: tensor<f32>, %b: tensor<4xf32>, %c: tensor<4x2x2xf32>, %d: tensor<?x?xf32>) -> (tensor<i32>, tensor<i32>, tensor<i32>, tensor<i32>) {
  // CHECK-NEXT: %scalar = npu.constant dense<0> : tensor<i32>
  %scalar = npu.rank %a : tensor<i32>
  // CHECK-NEXT: %vector = npu.constant dense<1> : tensor<i32>
  %vector = npu.rank %b : tensor<i32>
  // CHECK-NEXT: %cube = npu.constant dense<3> : tensor<i32>
  %cube = npu.rank %c : tensor<i32>
  // CHECK-NEXT: %dynamic = npu.constant dense<2> : tensor<i32>
  %dynamic = npu.rank %d : tensor<i32>
  func.return %scalar, %vector, %cube, %dynamic : tensor<i32>, tensor<i32>, tensor<i32>, tensor<i32>
}

// CHECK-LABEL: @unranked
func.func @unranked(%x: tensor<*xf32>) -> tensor<i32> {
  // CHECK-NEXT: %rank = npu.rank %x
  %rank = npu.rank %x : tensor<i32>
  func.return %rank : tensor<i32>
}

// CHECK-LABEL: @keeps_tokens
func.func @keeps_tokens(%x: tensor<4xf32>, %direct: !npu.token, %through: !npu.token) -> tensor<i32> {
  // CHECK-NEXT: %rank = npu.constant dense<1> after(%direct, %through) : tensor<i32>
  // CHECK-NEXT: func.return %rank
  %negated = npu.neg %x after(%through) : tensor<4xf32>
  %rank = npu.rank %negated after(%direct) : tensor<i32>
  func.return %rank : tensor<i32>
}

// CHECK-LABEL: @producer_survives
func.func @producer_survives(%x: tensor<4xf32>, %t: !npu.token) -> (tensor<i32>, tensor<4xf32>) {
  // CHECK-NEXT: %negated = npu.neg %x after(%t)
  // CHECK-NEXT: %rank = npu.constant dense<1> after(%t)
  %negated = npu.neg %x after(%t) : tensor<4xf32>
  %rank = npu.rank %negated : tensor<i32>
  func.return %rank, %negated : tensor<i32>, tensor<4xf32>
}

// CHECK-LABEL: @impure_producer
func.func @impure_producer(%x: tensor<4x4xf32>) -> tensor<i32> {
  // CHECK-NEXT: npu.random_normal_like %x
  // CHECK-NEXT: %rank = npu.constant dense<2>
  %noise = npu.random_normal_like %x : tensor<4x4xf32>
  %rank = npu.rank %noise : tensor<i32>
  func.return %rank : tensor<i32>
}

// CHECK-LABEL: @pack_of_constants
func.func @pack_of_constants(%t: !npu.token) -> tensor<2x2xi32> {
  // CHECK-NEXT: %pair = npu.constant dense<{{\[}}[1, 3], [2, 4]]> after(%t) : tensor<2x2xi32>
  // CHECK-NEXT: func.return %pair
  %a = npu.constant dense<[1, 2]> after(%t) : tensor<2xi32>
  %b = npu.constant dense<[3, 4]> : tensor<2xi32>
  %pair = npu.pack %a, %b {axis = -1} : tensor<2x2xi32>
  func.return %pair : tensor<2x2xi32>
}

// CHECK-LABEL: @pack_and_unpack_cancel
func.func @pack_and_unpack_cancel(%x: tensor<?x2xf32, #npu.dims<n>>, %y: tensor<?xf32, #npu.dims<n>>) -> (tensor<?x2xf32, #npu.dims<n>>, tensor<2x?xf32, #npu.dims<n>>, tensor<?xf32, #npu.dims<n>>) {
  // CHECK-NEXT: %a, %b = npu.unpack %x
  // CHECK-NEXT: %turned = npu.pack %a, %b
  // CHECK-NEXT: func.return %x, %turned, %y
  %a, %b = npu.unpack %x {axis = 1} : tensor<?xf32, #npu.dims<n>>, tensor<?xf32, #npu.dims<n>>
  %same = npu.pack %a, %b {axis = -1} : tensor<?x2xf32, #npu.dims<n>>
  %turned = npu.pack %a, %b : tensor<2x?xf32, #npu.dims<n>>
  %stack = npu.pack %a, %y : tensor<2x?xf32, #npu.dims<n>>
  %first, %second = npu.unpack %stack : tensor<?xf32, #npu.dims<n>>, tensor<?xf32, #npu.dims<n>>
  func.return %same, %turned, %second : tensor<?x2xf32, #npu.dims<n>>, tensor<2x?xf32, #npu.dims<n>>, tensor<?xf32, #npu.dims<n>>
}
