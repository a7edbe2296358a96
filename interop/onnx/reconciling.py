"""Makes the shapes in an exported model acceptable to ONNX's inference, where that is wrong about a size.

`onnx.checker` with `full_check` refuses a model whose written shapes contradict the inferred ones, and
onnxruntime refuses one in which a wrongly inferred size meets a constant of the true size.
"""

from collections import ChainMap
from collections.abc import Iterator, Mapping, Sequence
from importlib import import_module
from typing import Any

import numpy as np

from ...dialects.npu.dtypes import ANY, BY_CODE
from ...dialects.npu.ops.opaque import STANDARD_DOMAINS
from ...dialects.npu.tensors.data import TensorData
from .catalog import standard_ops
from .definitions import remove_unknown_nodes
from .graph_names import graphs_under, outer_names, own_names, rename_values, subgraphs
from .names import Names
from .protos import pb
from .schemas import FIRST_IR_WITH_CONSTANT_INITIALIZERS
from .tensors import fill_tensor


def reconcile_shapes(model: pb.ModelProto, weights: Sequence[pb.TensorProto]) -> None:
    """Change `model` by the mildest remedy after which ONNX's inference accepts it. Results stay the same.

    `weights` are the initializers that `model` doesn't hold yet. If no remedy helps, nothing changes.
    """
    if _is_accepted(model, weights):
        return
    remedies = [_Walk.forget_disputed_sizes, _Walk.restate_disputed_shapes]
    # onnxruntime acts on an inferred size when it folds a Shape or makes room for a subgraph's result.
    if any(node.op_type in ("Shape", "Size") or _subgraphs(node) for node in model.graph.node):
        remedies.reverse()
    for remedy in (*remedies, _Walk.hide_refused_operands):
        trial = pb.ModelProto()
        trial.CopyFrom(model)
        remedy(_Walk(trial, weights))
        if _is_accepted(trial, weights):
            model.CopyFrom(trial)
            return


def hide_vendor_shapes_from_branches(model: pb.ModelProto, weights: Sequence[pb.TensorProto]) -> None:
    """Let no branch of an If see the shape of an outer value that a vendor's op leads to.

    A runtime infers through its own ops, and we can't. Once sizes are fixed it may therefore find that a
    branch would fail, and refuse the model although that branch is never taken.
    """
    if any(entry.domain not in STANDARD_DOMAINS for entry in model.opset_import):
        _Walk(model, weights).hide_in_branches(model.graph, _tensor_names(model), set())


def _tensor_names(model: pb.ModelProto) -> set[str]:
    """The values that a Reshape can take: by their types or, if they have none, by an op that reads them."""
    graphs = graphs_under(model.graph)
    infos = (info for graph in graphs for info in (*graph.value_info, *graph.output) if info.HasField("type"))
    declared = {info.name: BY_CODE.get(info.type.tensor_type.elem_type) in ANY for info in infos}
    readers = (node for graph in graphs for node in graph.node if _reads_only_tensors(node))
    untyped = {name for node in readers for name in node.input if name not in declared}
    return untyped.union(name for name, is_tensor in declared.items() if is_tensor)


def _reads_only_tensors(node: pb.NodeProto) -> bool:
    op_class = None if node.domain else standard_ops().get(node.op_type)
    fields = op_class.input_fields if op_class else ()
    return bool(fields) and all(field.dtypes is not None and not field.or_non_tensor for field in fields)


def _is_accepted(model: pb.ModelProto, weights: Sequence[pb.TensorProto]) -> bool:
    """Whether the strict inference of `onnx.checker` passes, also after the ops that ONNX doesn't know."""
    whole = pb.ModelProto()
    whole.CopyFrom(model)
    inputs = {value.name for value in model.graph.input}
    for tensor in weights:
        if tensor.name not in inputs:
            whole.graph.input.add(name=tensor.name, type=_type_of(tensor))
    _copy_constants_inwards(whole.graph, ChainMap())
    remove_unknown_nodes(whole.graph, set())
    try:
        import_module("onnx.shape_inference").infer_shapes(whole.SerializeToString(), True, True)
    except Exception:  # ONNX's C++ side raises whatever it likes.
        return False
    return True


def _constants_of(graph: pb.GraphProto) -> dict[str, pb.TensorProto]:
    """The tensors of the initializers and the Constant nodes of `graph`, by name."""
    nodes = (node for node in graph.node if node.op_type == "Constant" and node.attribute[0].HasField("t"))
    return {t.name: t for t in graph.initializer} | {node.output[0]: node.attribute[0].t for node in nodes}


def _copy_constants_inwards(graph: pb.GraphProto, outer: ChainMap[str, pb.TensorProto]) -> None:
    """Give each subgraph the outer constants that it reads. A runtime infers with those, and ONNX doesn't."""
    constants = outer.new_child(_constants_of(graph))
    read = {name for node in graph.node for name in node.input} - own_names(graph)
    for name in sorted(name for name in read if name in outer):
        (copy := graph.initializer.add()).CopyFrom(outer[name])
        copy.name = name
    for node in graph.node:
        for inner in subgraphs(node):
            _copy_constants_inwards(inner, constants)


def _type_of(tensor: pb.TensorProto) -> pb.TypeProto:
    proto = pb.TypeProto()
    proto.tensor_type.elem_type = tensor.data_type
    proto.tensor_type.shape.SetInParent()
    for size in tensor.dims:
        proto.tensor_type.shape.dim.add(dim_value=size)
    return proto


def _subgraphs(node: pb.NodeProto) -> list[pb.GraphProto]:
    return list(subgraphs(node))


def _disputed_axes(written: pb.TypeProto, inferred: pb.TypeProto) -> list[int] | None:
    """The axes on which ONNX has a number and the written size is another. None if the ranks differ."""
    if not (written.tensor_type.HasField("shape") and inferred.tensor_type.HasField("shape")):
        return []
    ours, theirs = written.tensor_type.shape.dim, inferred.tensor_type.shape.dim
    if len(ours) != len(theirs):
        return None
    return [
        axis
        for axis, (a, b) in enumerate(zip(ours, theirs))
        if a.HasField("dim_value") and b.HasField("dim_value") and a.dim_value != b.dim_value
    ]


def _merged(written: pb.TypeProto, inferred: pb.TypeProto) -> pb.TypeProto:
    """What ONNX goes on with: the written type, with the numbers that it inferred."""
    if not written.tensor_type.HasField("shape"):
        return inferred if inferred.ByteSize() else written
    merged = pb.TypeProto()
    merged.CopyFrom(written)
    for dim, found in zip(merged.tensor_type.shape.dim, inferred.tensor_type.shape.dim):
        if found.HasField("dim_value"):
            dim.dim_value = found.dim_value
    return merged


class _Walk:
    """Follows ONNX's inference through a model node by node, and settles each dispute on the way."""

    def __init__(self, model: pb.ModelProto, weights: Sequence[pb.TensorProto]) -> None:
        self._model = model
        self._opsets = {entry.domain: entry.version for entry in model.opset_import}
        self._weight_types = {tensor.name: _type_of(tensor) for tensor in weights}
        self._restates = self._hides = False
        self._names = Names()
        for name in self._weight_types:
            self._names.reserve(name)
        for graph in graphs_under(model.graph):
            given = (name for node in graph.node for name in node.output)
            for name in (*given, *(value.name for value in (*graph.input, *graph.initializer))):
                self._names.reserve(name)

    # The remedies

    def forget_disputed_sizes(self) -> None:
        """Write as unknown each size that ONNX gets wrong, and each that follows from one."""
        self._visit(self._model.graph, ChainMap(self._weight_types), {}, ChainMap())

    def restate_disputed_shapes(self) -> None:
        """Stop each wrong size at its source, with a Reshape to the true shape, which moves nothing."""
        self._restates = True
        self.forget_disputed_sizes()

    def hide_refused_operands(self) -> None:
        """Also keep from ONNX the operands that it refuses, as in a branch that can't run."""
        self._hides = True
        self.restate_disputed_shapes()

    def hide_in_branches(self, graph: pb.GraphProto, tensors: set[str], after_vendor: set[str]) -> None:
        """Give the branches under `graph` hidden copies of the `tensors` in `after_vendor`, which grows."""
        for node in graph.node:
            read = set(node.input)
            for inner in subgraphs(node):
                if node.op_type == "If":
                    self._hide_captured(inner, set(outer_names(inner)) & after_vendor & tensors)
                self.hide_in_branches(inner, tensors, after_vendor)
                read.update(outer_names(inner), (value.name for value in inner.output))
            if node.domain not in STANDARD_DOMAINS or not after_vendor.isdisjoint(read):
                after_vendor.update(node.output)

    def _hide_captured(self, branch: pb.GraphProto, names: set[str]) -> None:
        for name in sorted(names):
            copying = self._hidden_copy(branch, name)
            rename_values(branch, {name: copying[-1].output[0]})
            for position, added in enumerate(copying):
                branch.node.insert(position, added)

    # The walk

    def _visit(
        self,
        graph: pb.GraphProto,
        outer: ChainMap[str, pb.TypeProto],
        inputs: dict[str, pb.TypeProto],
        outer_constants: ChainMap[str, pb.TensorProto],
    ) -> None:
        types = outer.new_child({tensor.name: _type_of(tensor) for tensor in graph.initializer})
        types.update({value.name: value.type for value in graph.input} | inputs)
        constants = outer_constants.new_child(_constants_of(graph))
        written = {value.name: value.type for value in (*graph.value_info, *graph.output)}
        position = 0
        while position < len(graph.node):
            node = graph.node[position]
            position += 1
            for inner in _subgraphs(node):
                self._visit(inner, types, self._settle_inputs(node, inner, types), constants)
            found = self._infer(node, types, constants)
            if found is None and self._hides and node.op_type == "If":
                for branch in _subgraphs(node):
                    self._hide_results(branch)
            elif found is None and self._hides and not _subgraphs(node):
                for added in self._hidden_operands(graph, node, types):
                    graph.node.insert(position - 1, added)
                    position += 1
            for index, name in enumerate(node.output):
                ours, theirs = written.get(name, pb.TypeProto()), (found or {}).get(name, pb.TypeProto())
                axes = _disputed_axes(ours, theirs)
                if self._restates and axes != []:
                    for added in self._restated(graph, node, index, ours):
                        graph.node.insert(position, added)
                        position += 1
                    types[name] = ours
                else:
                    is_model_output = graph is self._model.graph and any(v.name == name for v in graph.output)
                    # The checker wants a rank for each of the model's outputs.
                    _forget(ours, [] if axes is None and is_model_output else axes)
                    types[name] = _merged(ours, theirs)
        for value in graph.output:
            # An output may be listed twice.
            if (known := types.get(value.name)) is not None:
                _forget(value.type, _disputed_axes(value.type, known) or [])

    def _settle_inputs(
        self, node: pb.NodeProto, body: pb.GraphProto, types: ChainMap[str, pb.TypeProto]
    ) -> dict[str, pb.TypeProto]:
        """The types that ONNX gives the inputs of `body`. Written sizes that differ are forgotten."""
        scanned = next(
            (attribute.i for attribute in node.attribute if attribute.name == "num_scan_inputs"), 0
        )
        axes = next((list(a.ints) for a in node.attribute if a.name == "scan_input_axes"), [0] * scanned)
        sliced = [*[None] * (len(node.input) - scanned), *axes]
        known: dict[str, pb.TypeProto] = {}
        for value, name, axis in zip(body.input, node.input, sliced):
            given = pb.TypeProto()
            given.CopyFrom(types.get(name, pb.TypeProto()))
            sizes = given.tensor_type.shape.dim
            if axis is not None and -len(sizes) <= axis < len(sizes):
                del sizes[axis]
            _forget(value.type, _disputed_axes(value.type, given))
            # ONNX hands a Scan's body the sizes of its operands, and a Loop's body only its own.
            known[value.name] = _merged(value.type, given) if scanned else value.type
        return known

    def _infer(
        self, node: pb.NodeProto, types: ChainMap[str, pb.TypeProto], constants: Mapping[str, pb.TensorProto]
    ) -> dict[str, pb.TypeProto] | None:
        """The types that ONNX infers for the outputs of `node`, if any. None if it refuses the operands."""
        onnx: Any = import_module("onnx")
        read = types if _subgraphs(node) else filter(None, node.input)
        try:
            return onnx.shape_inference.infer_node_outputs(
                onnx.defs.get_schema(node.op_type, self._opsets[node.domain], node.domain),
                node,
                {name: types[name] for name in read},
                {name: constants[name] for name in node.input if name in constants},
                opset_imports=list(self._model.opset_import),
            )
        except onnx.shape_inference.InferenceError:
            return None
        except Exception:  # There is no schema, or an operand has no type.
            return {}

    def _restated(
        self, graph: pb.GraphProto, node: pb.NodeProto, index: int, true: pb.TypeProto
    ) -> list[pb.NodeProto]:
        """Rename output `index` of `node`, and return the nodes that give its old name the `true` shape."""
        name = node.output[index]
        node.output[index] = before = self._names.unique(f"{name}_raw")
        # A size that is no number is 0 here, which copies it.
        sizes = self._hidden_vector(graph, [dim.dim_value for dim in true.tensor_type.shape.dim], name)
        return [sizes, pb.NodeProto(op_type="Reshape", input=[before, *sizes.output], output=[name])]

    def _hidden_operands(
        self, graph: pb.GraphProto, node: pb.NodeProto, types: ChainMap[str, pb.TypeProto]
    ) -> Iterator[pb.NodeProto]:
        """Make `node` read copies of its operands, and yield the nodes that give those in no known shape."""
        for index, name in enumerate(node.input):
            if name in types and BY_CODE.get(types[name].tensor_type.elem_type) in ANY:
                yield from (copying := self._hidden_copy(graph, name))
                node.input[index] = copying[-1].output[0]

    def _hide_results(self, branch: pb.GraphProto) -> None:
        """Make `branch` give copies of its results, in no known shape."""
        for value in branch.output:
            if BY_CODE.get(value.type.tensor_type.elem_type) in ANY:
                branch.node.extend(copying := self._hidden_copy(branch, value.name))
                value.name = copying[-1].output[0]
                _forget(value.type, None)

    def _hidden_copy(self, graph: pb.GraphProto, name: str) -> list[pb.NodeProto]:
        """Nodes whose last gives the tensor `name` again, with not even a rank that ONNX can infer."""
        shape, sizes, copy = (self._names.unique(f"{name}_{part}") for part in ("shape", "sizes", "hidden"))
        any_length = self._hidden_vector(graph, [-1], name)
        return [
            any_length,
            pb.NodeProto(op_type="Shape", input=[name], output=[shape]),
            pb.NodeProto(op_type="Reshape", input=[shape, *any_length.output], output=[sizes]),
            pb.NodeProto(op_type="Reshape", input=[name, sizes], output=[copy]),
        ]

    def _hidden_vector(self, graph: pb.GraphProto, numbers: list[int], like: str) -> pb.NodeProto:
        """An Identity of a new initializer. ONNX's inference can't see the `numbers` behind it."""
        plain, hidden = (self._names.unique(f"{like}_{part}") for part in ("numbers", "target"))
        fill_tensor(graph.initializer.add(name=plain), TensorData.of(np.array(numbers, np.int64)))
        self._model.ir_version = max(self._model.ir_version, FIRST_IR_WITH_CONSTANT_INITIALIZERS)
        return pb.NodeProto(op_type="Identity", input=[plain], output=[hidden])


def _forget(written: pb.TypeProto, axes: list[int] | None) -> None:
    """Make the sizes of `axes` unknown, or for None the rank."""
    if axes is None:
        written.tensor_type.ClearField("shape")
    for axis in axes or ():
        written.tensor_type.shape.dim[axis].Clear()
