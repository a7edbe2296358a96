// RUN: npu-opt %s --split-input-file --verify-diagnostics

func.func @f(%c: tensor<2xi1>) {
  // expected-error @+1 {{npu.if: the condition must hold one element, but has shape [2]}}
  npu.if %c : () {
    npu.yield
  }, {
    npu.yield
  }
  func.return
}

// -----

func.func @f(%c: tensor<i1>, %x: tensor<2xf32>, %i: tensor<i64>) {
  // expected-error @+1 {{npu.if: each branch must yield 1 value, not 0}}
  %r = npu.if %c : tensor<*xf32> {
    npu.yield %x
  }, {
    npu.yield
  }
  func.return
}

// -----

func.func @f(%c: tensor<i1>, %x: tensor<2xf32>, %i: tensor<i64>) {
  // expected-error @+1 {{npu.if: the branches' results must have one element type, but have f32 and i64}}
  %r = npu.if %c : tensor<*xf32> {
    npu.yield %x
  }, {
    npu.yield %i
  }
  func.return
}

// -----

func.func @f(%c: tensor<i1>, %x: tensor<2xf32>, %i: tensor<i64>) {
  // expected-error @+1 {{npu.if: takes 2 regions, not 1}}
  %r = npu.if %c : tensor<*xf32> {
    npu.yield %x
  }
  func.return
}

// -----

func.func @f(%c: tensor<i1>, %x: tensor<2xf32>, %i: tensor<i64>) {
  npu.if %c : () {
    // expected-error @+1 {{func.return: 'func.return' expects parent op 'func.func'}}
    func.return
  }, {
    npu.yield
  }
  func.return
}

// -----

func.func @f(%c: tensor<i1>, %x: tensor<2xf32>, %i: tensor<i64>) {
  // expected-error @+1 {{npu.loop: the body must take 3 arguments, not 1}}
  %r = npu.loop %i, %c, %x : tensor<*xf32> {
  ^bb0(%a: tensor<2xf32>):
    npu.yield %c, %a
  }
  func.return
}

// -----

func.func @f(%c: tensor<i1>, %x: tensor<2xf32>, %i: tensor<i64>) {
  // expected-error @+1 {{npu.loop: the body must yield a condition first, not tensor<2xf32>}}
  %r = npu.loop %i, %c, %x : tensor<*xf32> {
  ^bb0(%trip: tensor<i64>, %going: tensor<i1>, %a: tensor<2xf32>):
    npu.yield %a, %a
  }
  func.return
}

// -----

func.func @f(%c: tensor<i1>, %x: tensor<2xf32>, %i: tensor<i64>) {
  // expected-error @+1 {{npu.loop: must give at least its 1 carried value}}
  npu.loop %i, %c, %x : () {
  ^bb0(%trip: tensor<i64>, %going: tensor<i1>, %a: tensor<2xf32>):
    npu.yield %going
  }
  func.return
}

// -----

func.func @f(%c: tensor<i1>, %x: tensor<2xf32>, %i: tensor<i64>) {
  // expected-error @+1 {{npu.scan: num_scan_inputs is 2, which doesn't fit the operands and results}}
  %r = npu.scan %x {num_scan_inputs = 2} : tensor<*xf32> {
  ^bb0(%a: tensor<f32>):
    npu.yield %a
  }
  func.return
}

// -----

func.func @f(%c: tensor<i1>, %x: tensor<2xf32>, %i: tensor<i64>) {
  // expected-error @+1 {{npu.scan: [0, 0] must have one entry for each of 1 scanned tensor}}
  %r = npu.scan %x {num_scan_inputs = 1, scan_input_axes = [0, 0]} : tensor<*xf32> {
  ^bb0(%a: tensor<f32>):
    npu.yield %a
  }
  func.return
}

// -----

func.func @f(%c: tensor<i1>, %x: tensor<2xf32>, %i: tensor<i64>, %y: tensor<3xf32>) {
  // expected-error @+1 {{npu.scan: the scanned lengths must be equal, but are 2 and 3}}
  %r = npu.scan %x, %y {num_scan_inputs = 2} : tensor<*xf32> {
  ^bb0(%a: tensor<f32>, %b: tensor<f32>):
    npu.yield %a
  }
  func.return
}

// -----

func.func @f(%c: tensor<i1>, %x: tensor<2xf32>, %i: tensor<i64>) {
  // expected-error @+1 {{npu.opaque: 'graphs' has 1 names for 0 regions}}
  %r = npu.opaque %x {op_type = "Warp", graphs = ["body"]} : tensor<*xf32>
  func.return
}

// -----

func.func @f() {
  scf.execute_region {
    // expected-error @+1 {{npu.yield: must end a region of an npu op, not of scf.execute_region}}
    npu.yield
  }
  func.return
}
