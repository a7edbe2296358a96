// RUN: npu-opt %s -p 'npu-cut{inputs=doubled outputs=sum}' | filecheck %s
// RUN: npu-opt %s -p 'npu-specialize{shapes="y=7" values="x=[1,2,3]"}' --check | filecheck %s --check-prefix=FIXED

// Text without ONNX names goes by its own. An input that moves keeps what it was called.
// CHECK:      @main(%doubled: tensor<?xf32, #npu.dims<2 * n>> {npu.name = "doubled"}, %y: tensor<?xf32, #npu.dims<2 * n + 1>> {npu.name = "arg1"})
// CHECK-SAME:   -> (tensor<?xf32, #npu.dims<4 * n + 1>> {npu.name = "sum"})
// CHECK-NEXT:   %sum = npu.concat %doubled, %y
// CHECK-NEXT:   func.return %sum

// FIXED:      @main(%y: tensor<7xf32> {npu.name = "arg1"}) -> tensor<13xf32>
// FIXED-NEXT:   npu.constant dense<[1.0, 2.0, 3.0]>
func.func @main(%x: tensor<?xf32, #npu.dims<n>>, %y: tensor<?xf32, #npu.dims<2 * n + 1>>) -> tensor<*xf32> {
  %doubled = npu.concat %x, %x {axis = 0} : tensor<*xf32>
  %sum = npu.concat %doubled, %y {axis = 0} : tensor<*xf32>
  %out = npu.neg %sum : tensor<*xf32>
  func.return %out : tensor<*xf32>
}
