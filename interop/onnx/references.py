"""The parts of a model that name its values: quantisation annotations, sharding and training.

Rewrites don't see them, so export checks each against the graph that it has written.
"""

from collections.abc import Iterable, Iterator, Sequence

from xdsl.dialects.builtin import ModuleOp
from xdsl.ir import Attribute

from ...dialects.npu.support.errors import NpuError
from . import notes
from .graph_names import graphs_under, outer_names, own_names, subgraphs
from .moving import read_opset_of
from .protos import pb
from .tensors import TensorReader

QUANTIZATION_PARAMETERS = "onnx.quantization_parameters"
"""On the module: the initializers that annotations name. No node need read those, so passes erase them."""
TRAINED_WEIGHTS = "onnx.trained_weights"
"""On the module: how the graph used each initializer that training sets, when it was imported."""


def read_references(model: pb.ModelProto, tensors: TensorReader) -> dict[str, Attribute]:
    """The module's attributes for the training of `model`, and for the tensors that its annotations name."""
    found: dict[str, Attribute] = {}
    if model.training_info:
        training = pb.ModelProto(training_info=model.training_info, functions=model.functions)
        found |= notes.read_notes(tensors.embedded(training), notes.TRAINING)
        found[TRAINED_WEIGHTS] = notes.strings_attr(_trained_weights(model, model.graph.initializer))
    named = {name for annotation in model.graph.quantization_annotation for name in _parameters(annotation)}
    if named := named and named.difference(value.name for value in model.graph.input):
        parameters = (tensors.embedded(tensor) for tensor in model.graph.initializer if tensor.name in named)
        found[QUANTIZATION_PARAMETERS] = notes.strings_attr(t.SerializeToString().hex() for t in parameters)
    return found


def settle_references(model: pb.ModelProto, weights: Sequence[pb.TensorProto], module: ModuleOp) -> list[str]:
    """Drop what names a value that `model` no longer has, and return a note for each kind that was dropped.

    `weights` are the initializers that are still to be added to `model`.
    """
    graphs = graphs_under(model.graph)
    _check_graph_lists(graphs, weights)
    dropped: list[str] = []
    if names := [name for graph in graphs for node in graph.node for name in _drop_stale_sharding(node)]:
        dropped.append(f"the sharding of {_listed(names)} was dropped, because its node now has other values")
    if not model.training_info and not any(graph.quantization_annotation for graph in graphs):
        return dropped
    defined = {name for graph in graphs for name in own_names(graph)}.union(tensor.name for tensor in weights)
    kept = notes.strings_of(module.attributes.get(QUANTIZATION_PARAMETERS))
    spare = {tensor.name: tensor for tensor in (notes.from_hex(pb.TensorProto, text) for text in kept)}
    if names := [name for graph in graphs for name in _drop_stale_annotations(graph, defined, {*spare})]:
        dropped.append(f"the quantization_annotation of {_listed(names)} was dropped: it names a lost value")
    wanted = {name for annotation in model.graph.quantization_annotation for name in _parameters(annotation)}
    model.graph.initializer.extend(spare[name] for name in sorted(wanted - defined))
    if model.training_info and (
        fault := _training_fault(model, [*model.graph.initializer, *weights], module)
    ):
        del model.training_info[:], model.functions[:]
        dropped.append(f"training_info was dropped, because {fault}")
    return dropped


def _check_graph_lists(graphs: Sequence[pb.GraphProto], weights: Sequence[pb.TensorProto]) -> None:
    """Refuse a list of graphs that reads a lost value. Older text holds such a list as bytes, not regions."""
    if len(graphs) == 1 or not any(
        a.graphs for graph in graphs for node in graph.node for a in node.attribute
    ):
        return
    if lost := sorted(set(outer_names(graphs[0])).difference(tensor.name for tensor in weights)):
        raise NpuError(f"a carried list of graphs reads {_listed(lost)}, now gone; import the model again")


def _listed(names: Sequence[str]) -> str:
    more = f" and {len(names) - 3} more" if len(names) > 3 else ""
    return ", ".join(map(repr, names[:3])) + more


def _parameters(annotation: pb.TensorAnnotation) -> list[str]:
    return [entry.value for entry in annotation.quant_parameter_tensor_names]


def _drop_stale_sharding(node: pb.NodeProto) -> Iterator[str]:
    """Remove each sharding of a tensor that `node` neither reads nor gives, and yield the tensor's name."""
    for configuration in node.device_configurations:
        for spec in list(configuration.sharding_spec):
            if spec.tensor_name not in (*node.input, *node.output):
                yield spec.tensor_name
                configuration.sharding_spec.remove(spec)


def _drop_stale_annotations(graph: pb.GraphProto, defined: set[str], spare: set[str]) -> Iterator[str]:
    """Remove each annotation that names a missing value, and yield the name of its tensor."""
    annotations = graph.quantization_annotation
    for index in reversed(range(len(annotations))):
        annotation = annotations[index]
        has_parameters = all(name in defined or name in spare for name in _parameters(annotation))
        if annotation.tensor_name not in defined or not has_parameters:
            yield annotation.tensor_name
            del annotations[index]


def _bound_names(model: pb.ModelProto) -> set[str]:
    """The initializers of the main graph that training sets."""
    return {
        entry.key
        for info in model.training_info
        for entry in (*info.initialization_binding, *info.update_binding)
        if all(tensor.name != entry.key for tensor in info.algorithm.initializer)
    }


def _trained_weights(model: pb.ModelProto, initializers: Iterable[pb.TensorProto]) -> list[str]:
    """A line for each initializer that training sets, which changes if a rewrite has used its elements."""
    readers: dict[str, list[str]] = {name: [] for name in _bound_names(model)}
    for node in model.graph.node:
        captured = [name for graph in subgraphs(node) for name in outer_names(graph)]
        for name in readers.keys() & {*node.input, *captured}:
            readers[name].append(f"{next(iter(node.output), '')} = {node.op_type}({', '.join(node.input)})")
    return sorted(
        f"{tensor.name} {tensor.data_type} {'; '.join(sorted(readers[tensor.name]))}"
        for tensor in initializers
        if tensor.name in readers
    )


def _training_fault(
    model: pb.ModelProto, initializers: Sequence[pb.TensorProto], module: ModuleOp
) -> str | None:
    """Why the training graphs no longer fit the main graph, or None if they do."""
    stored = {tensor.name for tensor in initializers}
    defined = own_names(model.graph) | stored
    missing = _bound_names(model) - stored
    for info in model.training_info:
        missing |= {*outer_names(info.algorithm), *outer_names(info.initialization)} - defined
        missing |= {entry.value for entry in info.update_binding} - defined - own_names(info.algorithm)
        if clashes := {name for node in info.algorithm.node for name in node.output} & defined:
            return f"the graph now has its own {_listed(sorted(clashes))}"
    if missing:
        return f"the graph no longer has {_listed(sorted(missing))}"
    before = module.attributes.get(TRAINED_WEIGHTS)
    if before is not None and notes.strings_of(before) != _trained_weights(model, initializers):
        return "the nodes that read its weights were rewritten"
    if any(not entry.domain and entry.version != read_opset_of(module) for entry in model.opset_import):
        return "its graphs can't be moved to another opset"
    return None
