"""Small graphs for --emit-ascend, and Huawei's compiler as their judge."""

import subprocess
from importlib.util import find_spec
from pathlib import Path

import numpy as np
import onnx

from .oracle import parse

# A graph input whose name starts with `w` becomes a weight.
GRAPHS = {
    "layer": """g (int64[2,16] ids, float[2,1,1,16] mask, float[50,64] we, float[64,64] wq, float[64,64] wk,
                   float[64,64] wv, float[64,64] wo, float[64,128] wu, float[128,64] wd, float[64] wb,
                   float[128] wc, float[64] wg) => (float[2,16,64] y)
        <int64[4] heads = {2,16,2,32}, int64[3] rows = {2,16,64}, float scale = {0.177}> {
        e = Gather (we, ids)  x = LayerNormalization (e, wg, wb)
        q0 = MatMul (x, wq)  q1 = Add (q0, wb)  q2 = Reshape (q1, heads)
        q = Transpose <perm = [0,2,1,3]> (q2)
        k0 = MatMul (x, wk)  k1 = Reshape (k0, heads)  k = Transpose <perm = [0,2,3,1]> (k1)
        v0 = MatMul (x, wv)  v1 = Add (v0, wb)  v2 = Reshape (v1, heads)
        v = Transpose <perm = [0,2,1,3]> (v2)
        s0 = MatMul (q, k)  s1 = Mul (s0, scale)  s2 = Add (s1, mask)  s = Softmax (s2)
        a0 = MatMul (s, v)  a1 = Transpose <perm = [0,2,1,3]> (a0)  a = Reshape (a1, rows)
        o0 = MatMul (a, wo)  o1 = Add (o0, x)  o = LayerNormalization (o1, wg, wb)
        u0 = MatMul (o, wu)  u1 = Add (u0, wc)  u = Gelu (u1)
        d0 = MatMul (u, wd)  d1 = Add (d0, o)  y = LayerNormalization (d1, wg, wb) }""",
    "broadcasts": """g (float[3,1,40] a, float[24,1] b, float c) => (float[3,24,40] y, bool[3,24,40] big)
        <float five = {5}> {
        s = Add (a, b)  p = Pow (s, five)  t = Mul (p, c)  y = Tanh (t)  big = Greater (s, c) }""",
    "views": """g (float[4,6,32] x) => (float[32,4,6] turned, float[4,6,32] rotated, float[2,6,32] tail)
        <int64[1] two = {2}, int64[1] four = {4}> {
        e = Exp (x)  turned = Transpose <perm = [2,0,1]> (e)
        l, r = Split <axis = 2, num_outputs = 2> (x)  n = Neg (r)  rotated = Concat <axis = 2> (n, l)
        tail = Slice (e, two, four) }""",
    "masked_batches": """g (float[2,3,8,16] q, float[2,1,12,16] k, bool[3,8,12] keep) => (float[2,3,8,12] y)
        <float low = {-100}> {
        t = Transpose <perm = [0,1,3,2]> (k)  s = MatMul (q, t)  m = Where (keep, s, low)
        y = Softmax (m) }""",
    "host_in_the_middle": """g (float[8,16] x) => (float[8,16] y) <int64[1] k = {16}> {
        a = Relu (x)  b, places = TopK (a, k)  y = Sub (b, a) }""",
    "square": """g (float[256,256] x, float[256] wg, float[256] wb) => (float[256,256] y) {
        y = LayerNormalization (x, wg, wb) }""",
    "with_itself": """g (float[20,20] x) => (float[20,20] square, float[20,20] gram) {
        square = MatMul (x, x)  t = Transpose (x)  p = MatMul (x, t)  gram = Softmax (p) }""",
    "two_sizes": """g (float[2,77] x) => (float[3,2,77] y, float[3,3,2,77] z)
        <int64[3] few = {3,2,77}, int64[4] many = {3,3,2,77}> {
        r = Relu (x)  y = Expand (r, few)  z = Expand (r, many) }""",
    "threshold": """g (float[64,64] x, float[64,512] w) => (bool[64,512] y) <float zero = {0}> {
        p = MatMul (x, w)  y = Less (p, zero) }""",
    "one_row": """g (float[1,16] x, float[40,16] w, float[40] wb) => (float[1,40] y) {
        p = Gemm <transB = 1> (x, w, wb)  y = Softmax (p) }""",
}


def model_and_inputs(name):
    """The model of that name with seeded weights, and seeded inputs."""
    model, generator, inputs = parse(GRAPHS[name], 20), np.random.default_rng(0), {}
    for value in list(model.graph.input):
        shape = [dim.dim_value for dim in value.type.tensor_type.shape.dim]
        dtype = onnx.helper.tensor_dtype_to_np_dtype(value.type.tensor_type.elem_type)
        if dtype.kind == "f":
            array = np.asarray(generator.standard_normal(shape), dtype)
        else:
            array = generator.integers(0, 2 if dtype.kind == "b" else 50, shape).astype(dtype)
        if value.name.startswith("w"):
            scaled = array / 8 if len(shape) > 1 else array
            model.graph.initializer.append(onnx.numpy_helper.from_array(scaled, value.name))
            model.graph.input.remove(value)
        else:
            inputs[value.name] = array
    return model, inputs


def refusal(kernel, flags, scratch):
    """What the compiler says if the kernel doesn't reach HIVM, or None. The wheel lacks the last stage."""
    compiler = Path(find_spec("ascendnpuir").origin).parent / "bin/bishengir-compile"
    scratch.mkdir()
    command = [compiler, kernel, *flags, f"--save-temps={scratch}", "-o", scratch / "kernel.o"]
    done = subprocess.run(command, capture_output=True, text=True, errors="replace", timeout=120)
    result = scratch / "module.hivm.opt.mlir"
    return None if result.exists() and "hivm.hir." in result.read_text() else f"{kernel}: {done.stderr}"
