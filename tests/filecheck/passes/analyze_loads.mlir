// RUN: npu-opt %s -p npu-analyze-loads | filecheck %s
// RUN: xdsl-opt %s -p npu-analyze-loads,npu-analyze-loads | filecheck %s

func.func @access(%x: tensor<?xf16>, %sizes: tensor<?x?x?x?x?x?xf16, #npu.dims<a, b, c, m, n, k>>) {
  // CHECK: %0 = {{.*}} access = #npu.access<breaks = 0, tail_discontinuous = false, multiple_discontinuities = false, proven = true, copy = compact>}
  %0 = npu.load %x {layout = #npu.layout<axes = [0, 1], repeats = [2, 4], strides = [4, 1], vectorized = [0, 1]>} : tensor<*xf16>
  // CHECK: %1 = {{.*}} access = #npu.access<breaks = 1, tail_discontinuous = false, multiple_discontinuities = false, proven = true, copy = compact>}
  %1 = npu.load %x {layout = #npu.layout<axes = [0, 1], repeats = [2, 4], strides = [8, 1], vectorized = [0, 1]>} : tensor<*xf16>
  // CHECK: %2 = {{.*}} access = #npu.access<breaks = 2, tail_discontinuous = false, multiple_discontinuities = true, proven = true, copy = aligned>}
  %2 = npu.load %x {layout = #npu.layout<axes = [0, 1, 2], repeats = [2, 2, 4], strides = [16, 3, 1], vectorized = [0, 1, 2]>} : tensor<*xf16>
  // CHECK: %3 = {{.*}} access = #npu.access<breaks = 1, tail_discontinuous = true, multiple_discontinuities = false, proven = true, copy = compact>}
  %3 = npu.load %x {layout = #npu.layout<axes = [0, 1], repeats = [2, 4], strides = [4, 2], vectorized = [1]>} : tensor<*xf16>
  // CHECK: %4 = {{.*}} access = #npu.access<breaks = 1, tail_discontinuous = false, multiple_discontinuities = false, proven = true, copy = compact>}
  %4 = npu.load %x {layout = #npu.layout<axes = [0, 1, 2], repeats = [2, 3, 4], strides = [12, 0, 1], vectorized = [0, 1, 2]>} : tensor<*xf16>
  // CHECK: %5 = {{.*}} access = #npu.access<breaks = 2, tail_discontinuous = true, multiple_discontinuities = true, proven = true, copy = nddma>}
  %5 = npu.load %x {layout = #npu.layout<axes = [0, 1], repeats = [2, 4], strides = [1, 2], vectorized = [0, 1]>} : tensor<*xf16>
  // CHECK: %6 = {{.*}} access = #npu.access<breaks = 0, tail_discontinuous = false, multiple_discontinuities = false, proven = true, copy = compact>}
  %6 = npu.load %x {layout = #npu.layout<axes = [0, 1], repeats = [3, 4], strides = [1, 0], vectorized = [0, 1]>} : tensor<*xf16>
  // CHECK: %7 = {{.*}} access = #npu.access<breaks = 0, tail_discontinuous = true, multiple_discontinuities = false, proven = true, copy = compact>}
  %7 = npu.load %x {layout = #npu.layout<axes = [0, 1], repeats = [4, 1], strides = [1, 7], vectorized = [0, 1]>} : tensor<*xf16>
  // CHECK: %8 = {{.*}} access = #npu.access<breaks = 2, tail_discontinuous = false, multiple_discontinuities = true, proven = true, copy = nddma>}
  %8 = npu.load %x {layout = #npu.layout<axes = [0, 1, 2], repeats = [3, 4, 1], strides = [100, 8, 1], vectorized = [0, 1, 2]>} : tensor<*xf16>
  // CHECK: %9 = {{.*}} access = #npu.access<breaks = 0, tail_discontinuous = false, multiple_discontinuities = false, proven = true, copy = compact>}
  %9 = npu.load %x {layout = #npu.layout<axes = [0, 1, 2], repeats = [a, b, c], strides = [c * b, c, 1], vectorized = [0, 1, 2]>} : tensor<*xf16>
  // CHECK: %10 = {{.*}} access = #npu.access<breaks = 0, tail_discontinuous = false, multiple_discontinuities = false, proven = true, copy = compact>}
  %10 = npu.load %x {layout = #npu.layout<axes = [0, 1, 2], repeats = [a, b + 1, c], strides = [b * c + c, c, 1], vectorized = [0, 1, 2]>} : tensor<*xf16>
  // CHECK: %11 = {{.*}} access = #npu.access<breaks = 1, tail_discontinuous = false, multiple_discontinuities = false, proven = false, copy = compact>}
  %11 = npu.load %x {layout = #npu.layout<axes = [0, 1], repeats = [m, n], strides = [k, 1], vectorized = [0, 1]>} : tensor<*xf16>

  // 2 * n and n differ for every positive n.
  // CHECK: %12 = {{.*}} access = #npu.access<breaks = 1, tail_discontinuous = false, multiple_discontinuities = false, proven = true, copy = compact>}
  %12 = npu.load %x {layout = #npu.layout<axes = [0, 1], repeats = [m, n], strides = [2 * n, 1], vectorized = [0, 1]>} : tensor<*xf16>

  // A symbolic stride may be 1.
  // CHECK: %13 = {{.*}} access = #npu.access<breaks = 1, tail_discontinuous = true, multiple_discontinuities = false, proven = false, copy = compact>}
  %13 = npu.load %x {layout = #npu.layout<axes = [0], repeats = [m], strides = [k], vectorized = [0]>} : tensor<*xf16>
  // CHECK: %14 = {{.*}} access = #npu.access<breaks = 1, tail_discontinuous = false, multiple_discontinuities = false, proven = false, copy = compact>}
  %14 = npu.load %x {layout = #npu.layout<axes = [0, 1], repeats = [m, n], strides = [n * k, 1], vectorized = [0, 1]>} : tensor<*xf16>
  // CHECK: %15 = {{.*}} access = #npu.access<breaks = 1, tail_discontinuous = true, multiple_discontinuities = false, proven = true, copy = compact>}
  %15 = npu.load %x {layout = #npu.layout<axes = [0], repeats = [m], strides = [k + 1], vectorized = [0]>} : tensor<*xf16>

  // Equal beyond the normal form.
  // CHECK: %16 = {{.*}} access = #npu.access<breaks = 0, tail_discontinuous = false, multiple_discontinuities = false, proven = true, copy = compact>}
  %16 = npu.load %x {layout = #npu.layout<axes = [0, 1], repeats = [m, n], strides = [2 * (n floordiv 2) + n mod 2, 1], vectorized = [0, 1]>} : tensor<*xf16>

  // The walk follows the order of `vectorized`, not that of `axes`.
  // CHECK: %17 = {{.*}} access = #npu.access<breaks = 0, tail_discontinuous = false, multiple_discontinuities = false, proven = true, copy = compact>}
  %17 = npu.load %x {layout = #npu.layout<axes = [0, 1], repeats = [2, 4], strides = [1, 2], vectorized = [1, 0]>} : tensor<*xf16>
  // CHECK: %18 = {{.*}} access = #npu.access<breaks = 0, tail_discontinuous = false, multiple_discontinuities = false, proven = true, copy = compact>}
  %18 = npu.load %x {layout = #npu.layout<axes = [0, 1], repeats = [2, 4], strides = [1, 2], vectorized = []>} : tensor<*xf16>

  // A tail of size 1 can fake a strided one.
  // CHECK: %19 = {{.*}} access = #npu.access<breaks = 2, tail_discontinuous = true, multiple_discontinuities = true, proven = true, copy = aligned>}
  %19 = npu.load %x {layout = #npu.layout<axes = [0, 1, 2, 3], repeats = [2, 2, 4, 1], strides = [16, 3, 1, 7], vectorized = [0, 1, 2, 3]>} : tensor<*xf16>
  func.return
}
