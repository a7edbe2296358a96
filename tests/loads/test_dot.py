import io
import shutil
import subprocess
from xml.etree import ElementTree

import pytest
from support.loads import parse
from xdsl.context import Context

from xdsl_npu.dialects.npu.core.graphs import entry_function
from xdsl_npu.dialects.npu.support.locations import Origin
from xdsl_npu.reports.dot import DotTarget

pytestmark = pytest.mark.skipif(shutil.which("dot") is None, reason="needs Graphviz")


def rendered_text(module):
    text = io.StringIO()
    DotTarget().emit(Context(), module, text)
    drawn = subprocess.run(["dot", "-Tsvg"], input=text.getvalue().encode(), capture_output=True, check=True)
    assert not drawn.stderr
    return [element.text for element in ElementTree.fromstring(drawn.stdout).iterfind(".//{*}text")]


@pytest.mark.parametrize(
    ("name", "shown"),
    [
        *((name, name) for name in ['"]; a -> b [x="', "\\N\\l\\", "<b>&amp;&#65;</b>", "{a|b}", "é層"]),
        ("two\nlines\x00", "two\\nlines\\x00"),
        ("x" * 40_000, "x" * 100 + "..." + "x" * 100),
    ],
    ids=range(7),
)
def test_names_stay_text(name, shown):
    module = parse("""func.func @main(%x: tensor<?xf32, #npu.dims<"a&lt;b">>) {
      %y = npu.neg %x : tensor<*xf32>
      func.return
    }""")
    entry_function(module).body.block.first_op.location = Origin(name).location()
    assert rendered_text(module) == ["@main", "x", "neg", shown, ' f32["a&lt;b"]']


def test_regions_and_values_outside_a_function():
    module = parse("""
      %p = npu.constant dense<true> : tensor<i1>
      %r = npu.if %p : tensor<i1> {
        npu.yield %p
      }, {
        %q = npu.not %p : tensor<i1>
        npu.yield %q
      }
      func.func private @declared(tensor<f32>)""")
    text = rendered_text(module)
    assert text.count("yield") == 2 and text.count(" i1[]") == 4
