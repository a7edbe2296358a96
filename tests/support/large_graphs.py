"""ONNX models of any size, in the shapes that tempt an optimiser into quadratic work."""

import onnx


def model(lines, inputs="float[n,4] v0", outputs=None, last=None, more=""):
    outputs = outputs or f"float[] {last}"
    body = "\n".join(lines)
    head = '<ir_version: 10, opset_import: ["" : 18, "local" : 1]>'
    return onnx.parser.parse_model(f"{head} g ({inputs}) => ({outputs}) {{\n{body}\n}}\n{more}")


def ints(name, *values):
    return f"{name} = Constant <value_ints = [{', '.join(map(str, values))}]> ()"


def names(prefix, size):
    return ", ".join(f"{prefix}{i}" for i in range(size))


def floats(prefix, size, shape="[]"):
    return ", ".join(f"float{shape} {prefix}{i}" for i in range(size))


def each(size, *templates):
    """Each template for each i, in which {i} is i and {j} is i + 1."""
    return [template.format(i=i, j=i + 1) for i in range(size) for template in templates]


def chain(*templates, first=(), inputs="float[n,4] v0"):
    return lambda size: model([*first, *each(size, *templates)], inputs, last=f"v{size}")


def summed(size, lines, inputs="float[n,4] v0"):
    return model([*lines, f"y = Sum({names('r', size)})"], inputs, last="y")


_PARTS = "p{i} = Add(v0, k{i})"
_NUMBER = "k{i} = Constant <value_float = {i}.5> ()"
_BOUNDS = ("b{i} = Constant <value_ints = [{i}]> ()", "e{i} = Constant <value_ints = [{j}]> ()")
_INDEX = "i{i} = Constant <value_int = {i}> ()"
_SCALE = ("s = Constant <value_float = 0.5> ()", "z = Constant <value = uint8 {3}> ()")


def _joined(size):
    return [ints("zero", 0), *each(size, _NUMBER, _PARTS), f"c = Concat <axis = 0> ({names('p', size)})"]


def slices_of_a_concat(size):
    lines = [*_joined(size), *each(size, *_BOUNDS, "r{i} = Slice(c, b{i}, e{i}, zero)")]
    return summed(size, lines, "float[1,n] v0")


def slices_across_a_concat(size):
    lines = [*_joined(size), *each(size, *_BOUNDS, "r{i} = Slice(c, b{i}, e{i}, zero)")]
    return summed(size, lines, "float[2,n] v0")


def gathers_of_a_pack(size):
    lines = [ints("zero", 0), *each(size, _NUMBER, _PARTS, "u{i} = Unsqueeze(p{i}, zero)")]
    lines += [f"c = Concat <axis = 0> ({names('u', size)})", *each(size, _INDEX, "r{i} = Gather(c, i{i})")]
    return summed(size, lines)


def a_split(size):
    lines = [f"{names('p', size)} = Split <num_outputs = {size}> (v0)"]
    return summed(size, [*lines, *each(size, "r{i} = Identity(p{i})")], f"float[{size},n] v0")


def a_split_of_a_concat(size):
    lines = [*_joined(size), f"{names('q', size)} = Split <num_outputs = {size}> (c)"]
    return summed(size, [*lines, *each(size, "r{i} = Tanh(q{i})")], "float[1,n] v0")


def concats_of_a_split(size):
    lines = [f"{names('p', size + 1)} = Split <num_outputs = {size + 1}> (v0)"]
    lines += each(size, "r{i} = Concat <axis = 0> (p0, p{j})")
    return summed(size, lines, f"float[{size + 1},n] v0")


def layouts_of_a_split(size):
    lines = ["t = Transpose(v0)", f"{names('p', size)} = Split <num_outputs = {size}> (t)"]
    return summed(size, [*lines, *each(size, "r{i} = Transpose(p{i})")], f"float[n,{size}] v0")


def readers(*templates, first=(), inputs="float[n,4] v0"):
    return lambda size: summed(size, [*first, *each(size, *templates)], inputs)


def inputs_in_a_chain(shape, *templates):
    def build(size):
        given = ", ".join(
            f"float{shape} {name}".format(i=i) for i, name in enumerate(["v0", *each(size, "x{i}")])
        )
        return model(each(size, *templates), given, last=f"v{size}")

    return build


def inputs_of_one_op(shape, op):
    def build(size):
        given = ", ".join(each(size, f"float{shape} x{{i}}"))
        return model([f"y = {op} ({names('x', size)})"], given, last="y")

    return build


def outputs(*templates):
    return lambda size: model(each(size, *templates), outputs=floats("r", size))


def a_sequence(size):
    lines = ["q0 = SequenceEmpty()", *each(size, _NUMBER, _PARTS, "q{j} = SequenceInsert(q{i}, p{i})")]
    return summed(size, [*lines, *each(size, _INDEX, f"r{{i}} = SequenceAt(q{size}, i{{i}})")])


def a_split_sequence(size):
    lines = ["q = SplitToSequence(v0)", *each(size, _INDEX, "r{i} = SequenceAt(q, i{i})")]
    return summed(size, lines, f"float[{size},n] v0")


def equal_node_names(size):
    built = chain("v{j} = Tanh(v{i})")(size)
    for node in built.graph.node:
        node.name = "same"
    return built


def calls(size):
    function = '<domain: "local", opset_import: ["" : 18]> F (a) => (b) { t = Tanh(a) b = Add(t, a) }'
    return model(each(size, "v{j} = local.F(v{i})"), last=f"v{size}", more=function)


_IF = (
    "v{j} = If(c) <then_branch = a () => (float[] t) {{ t = Tanh(v{i}) }},"
    " else_branch = b () => (float[] t) {{ t = Neg(v{i}) }}>"
)
_LOOP = (
    "v{j} = Loop(trips, c, v{i}) <body = b (int64 i, bool go, float[] a) => (bool on, float[] t)"
    " {{ on = Identity(go) t = Tanh(a) }}>"
)

MODELS = {
    "slices of a concat": slices_of_a_concat,
    "slices across a concat": slices_across_a_concat,
    "gathers of a pack": gathers_of_a_pack,
    "a split": a_split,
    "a split of a concat": a_split_of_a_concat,
    "concats of a split": concats_of_a_split,
    "layouts of a split": layouts_of_a_split,
    "gathers of a shape": readers(
        "i{i} = Constant <value_int = 0> ()",
        "g{i} = Gather(shape, i{i})",
        "r{i} = Cast <to = 1> (g{i})",
        first=["shape = Shape(v0)"],
    ),
    "equal readers": readers("r{i} = Tanh(v0)"),
    "readers of a transpose": readers(
        _NUMBER, "p{i} = Add(t, k{i})", "r{i} = Transpose(p{i})", first=["t = Transpose(v0)"]
    ),
    "readers of a dequantize": readers(
        _NUMBER,
        "t{i} = Transpose(d)",
        "p{i} = Mul(t{i}, k{i})",
        "q{i} = QuantizeLinear(p{i}, s, z)",
        "r{i} = DequantizeLinear(q{i}, s, z)",
        first=[*_SCALE, "d = DequantizeLinear(v0, s, z)"],
        inputs="uint8[n,4] v0",
    ),
    "broadcasts of unnamed sizes": inputs_in_a_chain("[?,?]", "v{j} = Add(v{i}, x{i})"),
    "broadcasts of named sizes": inputs_in_a_chain("[n{i},4]", "v{j} = Add(v{i}, x{i})"),
    "one concat of inputs": inputs_of_one_op("[?,?]", "Concat <axis = 0>"),
    "one sum of inputs": inputs_of_one_op("[?,?]", "Sum"),
    "outputs": outputs(_NUMBER, "r{i} = Add(v0, k{i})"),
    "equal outputs": outputs("r{i} = Tanh(v0)"),
    "outputs that are the input": outputs("r{i} = Identity(v0)"),
    "sizes from data": chain(
        "m{i} = ReduceMax <keepdims = 0> (v{i}, one)",
        "c{i} = Cast <to = 9> (m{i})",
        "v{j} = Compress <axis = 0> (v{i}, c{i})",
        first=[ints("one", 1)],
    ),
    "ifs": chain(_IF, inputs="float[n,4] v0, bool c"),
    "loops": chain(_LOOP, inputs="float[n,4] v0, bool c, int64 trips"),
    "equal node names": equal_node_names,
    "calls": calls,
    "slices": chain(
        "v{j} = Slice(v{i}, one, end)", first=[ints("one", 1), ints("end", -1)], inputs="float[99999,n] v0"
    ),
    "pads": chain("v{j} = Pad(v{i}, pads)", first=[ints("pads", 1, 0, 1, 0)]),
    "concats": chain("v{j} = Concat <axis = 0> (v{i}, v0)"),
    "transposes": chain("v{j} = Transpose <perm = [1, 2, 0]> (v{i})", inputs="float[n,4,m] v0"),
    "ops between transposes": chain("t{i} = Transpose(v{i})", "v{j} = Tanh(t{i})"),
    "reshapes": chain(
        "t{i} = Reshape(v{i}, two)",
        "v{j} = Reshape(t{i}, four)",
        first=[ints("two", -1, 2), ints("four", -1, 4)],
    ),
    "a sequence": a_sequence,
    "a split sequence": a_split_sequence,
}
