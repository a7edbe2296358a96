// RUN: npu-opt %s --device ascend950 -p npu-form-loads -t npu-dot | filecheck %s
// RUN: xdsl-opt %s -p 'npu-form-loads,npu-analyze-loads{device=kirin9030}' -t npu-dot | filecheck %s --check-prefix PLAN

func.func @main(%x: tensor<8x4xbf16>, %count: tensor<i32>) -> (tensor<4x8xbf16>, tensor<1x32xbf16>, tensor<f16>) {
  %start = npu.start_of_sequence : !npu.token
  %t = npu.transpose %x after(%start) : tensor<4x8xbf16>
  %n = npu.neg %t : tensor<4x8xbf16>
  %flat = npu.flatten %x {axis = 0} : tensor<1x32xbf16>
  %written = npu.cast %count : tensor<f16>
  func.return %n, %flat, %written : tensor<4x8xbf16>, tensor<1x32xbf16>, tensor<f16>
}

// CHECK:      digraph npu {
// CHECK:      [[X:n[0-9]+]] [label="x", color="[[BF16:#[0-9a-f]+]]"
// CHECK:      [[START:n[0-9]+]] [label="start_of_sequence"
// CHECK-NEXT: [[LOAD:n[0-9]+]] [label="load\nstrides [1, 4]\nslow: nddma, 2 breaks", {{.*}} penwidth=3]
// CHECK-NEXT: label="inserted cast", {{.*}} shape=hexagon
// CHECK-NEXT: label="neg"
// CHECK-NEXT: label="inserted cast", color="[[BF16]]"
// CHECK-NEXT: label="load\nstrides [32, 1]", color="[[BF16]]"
// CHECK-NEXT: label="inserted cast"
// CHECK-NEXT: label="cast"
// CHECK:      [[X]] -> [[LOAD]] [label=" bf16[8, 4]", fontcolor="[[BF16]]", color="[[BF16]]"]
// CHECK-NEXT: [[START]] -> [[LOAD]] [style=dashed

// PLAN: slow: 4 transfers of 2-byte blocks
// PLAN-NOT: slow
