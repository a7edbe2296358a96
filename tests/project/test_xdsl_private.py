"""xDSL's private state is where `xdsl_private` expects it, and no other module touches it."""

import ast
import inspect
import re
from functools import cache
from importlib import import_module
from io import StringIO
from pathlib import Path

import pytest
from xdsl.context import Context
from xdsl.dialects import builtin, func, test
from xdsl.interpreter import Interpreter, InterpreterFunctions, OpImplResult, register_impls
from xdsl.ir import Block, Operation, SSAValue, SSAValues, Use
from xdsl.parser import Parser
from xdsl.printer import Printer
from xdsl.utils.lexer import Input, Span, Token
from xdsl.utils.mlir_lexer import MLIRLexer, MLIRTokenKind

from xdsl_npu.dialects.npu import AddOp
from xdsl_npu.dialects.npu.support import xdsl_private as private
from xdsl_npu.dialects.npu.support.locations import Origin, line_location
from xdsl_npu.interop.mlir.lexer import Lexer

ROOT = Path(__file__).parents[2]
PRIVATE = ROOT / "dialects/npu/support/xdsl_private.py"
FOLDERS = ("analysis", "api", "devices", "dialects", "interop", "interpreter", "passes", "reports", "tools")
OF_THE_STANDARD_LIBRARY = {"_exit", "_replace", "_asdict", "_fields", "_field_defaults", "_make"}
USED = {
    Parser: {"_parser_state", "_consume_token", "_resume_from", "_parse_location", "_TensorLiteralElement"},
    MLIRLexer: {"_lex_string_literal"},
    Printer: {"_print_results", "_ssa_values"},
    InterpreterFunctions: {"_impls"},
    Block: {"_last_op"},
    Operation: {"_operands", "_operand_uses", "_next_op", "_prev_op"},
    Use: {"_operation", "_next_use"},
    SSAValue: {"_type"},
}


def is_private(name):
    return re.fullmatch(r"_+[a-zA-Z]\w*", name) is not None and not name.endswith("__")


@cache
def declared_by(xdsl_class):
    """Methods, fields, and what the methods assign to `self`."""
    try:
        assigned = re.findall(r"self\.(\w+)(?::[^=\n]+)? = ", inspect.getsource(xdsl_class))
    except OSError:
        assigned = []
    names = {*vars(xdsl_class), *inspect.get_annotations(xdsl_class), *assigned}
    return set(filter(is_private, names))


def inherited_from_xdsl(kind):
    return {
        name for base in kind.__mro__ if base.__module__.startswith("xdsl.") for name in declared_by(base)
    }


def is_own(node):
    return ast.unparse(node.value) in ("self", "cls", "super()")


def members(class_node):
    """The private names that a class defines, or reaches through `self`."""
    names = {node.attr for node in ast.walk(class_node) if isinstance(node, ast.Attribute) and is_own(node)}
    for node in class_node.body:
        if isinstance(node, ast.FunctionDef | ast.ClassDef):
            names.add(node.name)
        elif isinstance(node, ast.Assign | ast.AnnAssign):
            names.update(map(ast.unparse, node.targets if isinstance(node, ast.Assign) else [node.target]))
    return set(filter(is_private, names))


def trespasses(source, namespace):
    """The private names in a module that aren't the module's own, and its ways around a constructor."""
    tree = ast.parse(source)
    classes = [node for node in ast.walk(tree) if isinstance(node, ast.ClassDef)]
    own = OF_THE_STANDARD_LIBRARY.union(*map(members, classes))
    found = set()
    for node in classes:
        if isinstance(kind := namespace.get(node.name), type):
            found |= members(node) & inherited_from_xdsl(kind)
    for node in ast.walk(tree):
        if isinstance(node, ast.Attribute):
            if is_private(node.attr) and node.attr not in own:
                found.add(node.attr)
            elif node.attr in ("__new__", "__setattr__") and ast.unparse(node.value) == "object":
                found.add(ast.unparse(node))
        elif isinstance(node, ast.ImportFrom) and (node.module or "").split(".")[0] == "xdsl":
            found.update(filter(is_private, [*node.module.split("."), *(alias.name for alias in node.names)]))
        elif isinstance(node, ast.Call) and ast.unparse(node.func) in ("getattr", "setattr", "hasattr"):
            found.update({ast.unparse(node.args[1]).strip("'")} & set().union(*USED.values()))
    return found


def trespasses_in(path):
    name = ".".join(("xdsl_npu", *path.relative_to(ROOT).with_suffix("").parts)).removesuffix(".__init__")
    return trespasses(path.read_text(), vars(import_module(name)))


@pytest.mark.parametrize("folder", FOLDERS)
def test_no_other_module_touches_a_private_name_of_xdsl(folder):
    paths = [path for path in (ROOT / folder).rglob("*.py") if path != PRIVATE]
    assert paths
    assert {str(path): names for path in paths if (names := trespasses_in(path))} == {}


@pytest.mark.parametrize(
    ("source", "name"),
    [
        ("def f(value): return value._type", "_type"),
        ("def f(op): return getattr(op, '_operands')", "_operands"),
        ("def f(kind): return object.__new__(kind)", "object.__new__"),
        ("from xdsl.interpreter import _IMPL_DICT_KEY", "_IMPL_DICT_KEY"),
        ("class Mine(Parser):\n def _parse_location(self): pass", "_parse_location"),
        ("class Mine(Parser):\n def peek(self): return self._current_token", "_current_token"),
    ],
)
def test_the_scan_finds_each_kind_of_use(source, name):
    assert trespasses(source, {"Mine": Parser}) == {name}


def test_each_private_name_that_is_used_exists():
    assert trespasses_in(PRIVATE) - {"object.__new__"} == set().union(*USED.values())
    for kind, names in USED.items():
        assert names <= inherited_from_xdsl(kind), f"xDSL's {kind.__name__} has changed"


def test_unchecked_objects_have_the_fields_that_their_constructors_give():
    text = Input("%value", "a.mlir")
    ours, theirs = Lexer(text).lex(), MLIRLexer(text).lex()
    assert (type(ours), vars(ours), vars(ours.span)) == (type(theirs), vars(theirs), vars(theirs.span))

    file, none = builtin.StringAttr("a.mlir"), builtin.NoneAttr()
    line = builtin.FileLineColLoc(file, builtin.IntAttr(3), builtin.IntAttr(7))
    names = builtin.NameLoc(builtin.StringAttr("node"), builtin.NameLoc(builtin.StringAttr("y"), none))
    fused = builtin.FusedLoc(builtin.ArrayAttr([names, line]), none)
    made = Origin("node", ["y"], line_location(file, 3, 7)).location()
    assert made == fused
    assert [vars(part) for part in (made, *made.locations)] == [vars(part) for part in (fused, names, line)]


@pytest.mark.parametrize(("text", "start"), [(' "a"', 1), ('@"a"', 1)])
def test_the_lexer_calls_its_hook_for_strings(text, start):
    starts = []

    class Recording(private.HookedLexer):
        def lex_string(self, start):
            starts.append(start)
            self.pos = len(text)
            return Token(MLIRTokenKind.STRING_LIT, Span(start, self.pos, self.input))

    Recording(Input(text, "")).lex()
    assert starts == [start]


def parser_of(text, kind=private.HookedParser):
    return kind(Context(), MLIRLexer(Input(text, "")))


def test_the_parser_reads_from_the_given_lexer_and_can_go_back():
    parser = parser_of("first second")
    assert private.next_token(parser).text == "first"
    assert private.current_token(parser).text == "second"
    private.resume_at(parser, 0)
    assert parser.parse_identifier() == "first"


def test_each_parser_has_its_own_memo():
    parser = parser_of("")
    private.parser_memo(parser, "topic")["key"] = 1
    assert private.parser_memo(parser, "topic") == {"key": 1}
    assert private.parser_memo(parser_of(""), "topic") == {}


def test_the_parser_calls_its_hook_for_dense_elements():
    class Zeroing(private.HookedParser):
        def dense_element(self, value, span, element_type):
            return 0.0 if (value, span.text, element_type) == (2.0, "2.0", builtin.f32) else None

    dense = parser_of("dense<[1.0, 2.0]> : tensor<2xf32>", Zeroing).parse_attribute()
    assert list(dense.get_values()) == [1.0, 0.0]


def test_the_parser_calls_its_hook_for_nested_locations():
    class Guessing(private.HookedParser):
        def parse_optional_location_body(self):
            return builtin.UnknownLoc() if self.parse_optional_keyword("somewhere") else None

    location = parser_of('loc("node"(somewhere))', Guessing).parse_optional_location()
    assert location == builtin.NameLoc(builtin.StringAttr("node"), builtin.UnknownLoc())


def test_the_printer_uses_its_table_of_names_in_every_scope():
    inner = test.TestOp(result_types=[builtin.i32] * 2)
    function = func.FuncOp("f", ((), ()))
    function.body.block.add_op(inner)
    printer = Printer(stream := StringIO())
    names = private.printed_names(printer)
    names[inner.results[1]] = "chosen"
    private.print_results(printer, inner)
    assert stream.getvalue() == "%0, %chosen = "
    printer.print_op(builtin.ModuleOp([function]))
    assert stream.getvalue().count("%chosen") == 2
    assert private.printed_names(printer) is names


def test_a_long_constant_is_printed_as_xdsl_would_without_unpacking_it(monkeypatch):
    dense = builtin.DenseIntOrFPElementsAttr.from_list(builtin.TensorType(builtin.i32, [101]), range(101))
    wanted = str(dense)
    private.print_in_hex(dense, 24)
    monkeypatch.delattr(builtin.DenseIntOrFPElementsAttr, "get_values")
    assert str(dense) == wanted


def test_the_interpreter_takes_the_implementations_of_an_instance():
    @register_impls
    class Functions(InterpreterFunctions):
        pass

    functions, interpreter = Functions(), Interpreter(builtin.ModuleOp([]))
    private.set_implementations(functions, {test.TestOp: lambda self, *_: OpImplResult((self,), None)})
    interpreter.register_implementations(functions)
    (result,) = interpreter.run_op(test.TestOp(result_types=[builtin.i32]), ())
    assert result is functions


def test_a_type_and_operands_change_in_place():
    first, second = test.TestOp(result_types=[builtin.i32] * 2).results
    reader = test.TestOp([first])
    private.set_type_in_place(first, builtin.f32)
    assert reader.operands[0].type == builtin.f32
    assert private.operands_of(reader) == (first,)

    private.thaw_operands(reader)[0] = second
    assert list(reader.operands) == [second]
    private.freeze_operands(reader)
    assert type(reader._operands) is type(test.TestOp([first])._operands) is SSAValues
    assert list(reader.operands) == [second]


def test_a_quickly_built_op_is_what_xdsl_builds():
    block = Block(arg_types=[builtin.TensorType(builtin.f32, [2])] * 2)
    x, y = block.args
    plain = AddOp.create(operands=[x, y], result_types=[x.type])
    quick = AddOp.assemble([x, y], {}, [x.type])
    for name in vars(plain).keys() - {"results", "_operand_uses"}:
        assert getattr(quick, name) == getattr(plain, name), name
    assert vars(quick.result).keys() == vars(plain.result).keys()
    assert (quick.result.owner, quick.result.index, quick.result.type) == (quick, 0, x.type)
    assert [(use.operation, use.index) for use in y.uses] == [(quick, 1), (plain, 1)]

    for op in (plain, quick):
        private.append_new(block, op)
    assert list(block.ops) == list(reversed(block.ops))[::-1] == [plain, quick] and quick.parent is block
    assert not private.is_only_reader(quick, y)
    block.erase_op(plain)
    assert private.is_only_reader(quick, y)
