"""A user's own device file: read as written, or refused at the key at fault."""

import random
import re

import pytest
from support.float_graphs import after, casts, parse

from xdsl_npu.devices import device_names, load_device
from xdsl_npu.dialects.npu.support.errors import FileError, NpuError
from xdsl_npu.passes.precision.auto_cast import AutoCastPass

GOOD = """\
format_version = 1
name = "mine"  # größer, 芯片

[memory]
vector_buffer_bytes = 65536
alignment_bytes = 64
copy_dimensions = 2
nddma_dimensions = 0
max_block_count = 255
max_block_bytes = 65535

[promote]
f16 = [
    "tanh",
    { op = "mod", when = { fmod = 1 } },
    "acme.gelu",
]

[casts]
native.f32 = ["f16"]
native.f16 = ["f32"]
shorten = { f32 = ["f16"] }
"""


@pytest.fixture
def path(tmp_path):
    return tmp_path / "my chip é.toml"


def load(path, text):
    path.write_bytes(text.encode() if isinstance(text, str) else text)
    return load_device(str(path))


def test_it_drives_the_pass(path):
    load(path, GOOD)
    module = parse("""func.func @main(%x: tensor<4xf16>) -> tensor<4xf16> {
      %a = npu.tanh %x : tensor<4xf16>
      %b = npu.add %a, %a : tensor<4xf16>
      func.return %b : tensor<4xf16>
    }""")
    result = after(AutoCastPass(str(path)), module)
    assert [cast.input.name_hint for cast in casts(result)] == ["x", "a"]


def test_an_installed_package_adds_a_device(path, monkeypatch):
    load(path, GOOD)
    (path.parent / "acme_chips.py").write_text(f"PATH = {str(path)!r}")
    (package := path.parent / "acme-1.dist-info").mkdir()
    (package / "METADATA").write_text("Name: acme")
    (package / "entry_points.txt").write_text(
        "[xdsl_npu.devices]\nmine = acme_chips:PATH\nbad = acme_chips:NO"
    )
    monkeypatch.syspath_prepend(path.parent)
    assert "mine" in device_names()
    assert load_device("mine") == load_device(path)
    with pytest.raises(FileError, match="'acme_chips:NO' of device 'bad' must be the path of a TOML file"):
        load_device("bad")


SPELLINGS = {
    "plain": lambda text: text,
    "bom": lambda text: "\ufeff" + text,
    "utf-16": lambda text: text.encode("utf-16"),
    "utf-16, big-endian": lambda text: ("\ufeff" + text).encode("utf-16-be"),
    "utf-16, no mark": lambda text: text.encode("utf-16-le"),
    "utf-32": lambda text: text.encode("utf-32"),
    "utf-32, big-endian": lambda text: ("\ufeff" + text).encode("utf-32-be"),
    "crlf": lambda text: text.replace("\n", "\r\n"),
    "tabs": lambda text: text.replace(" = ", "\t=\t"),
    "single quotes": lambda text: text.replace('"', "'"),
    "no last newline": str.rstrip,
}
FAULTS = [
    ("format_version = 1", "format_version = 3", "format_version", "reads only 1 to 2"),
    ("format_version = 1", "", "format_version", "this key is missing"),
    ('"mine"', '""', "name", "one line of text"),
    ("[memory]", "[memroy]", "memroy", "unknown key 'memroy'; did you mean 'memory'?"),
    ("copy_dimensions = 2", "", "memory.copy_dimensions", "this key is missing"),
    ("65536", '"64K"', "memory.vector_buffer_bytes", "must be an integer, not a string"),
    ("65536", "true", "memory.vector_buffer_bytes", "must be an integer, not true or false"),
    ("65536", "0", "memory.vector_buffer_bytes", "at least 1, not 0"),
    ("= 64", "= 48", "memory.alignment_bytes", "a power of two, not 48"),
    ("f16 = [\n", "fp16 = [\n", "promote.fp16", "unknown key 'fp16'; did you mean 'f16'?"),
    ('"tanh"', '"tanhh"', "promote.f16[0]", "there is no op 'npu.tanhh'; did you mean 'tanh'?"),
    ('"tanh"', "3", "promote.f16[0]", "must be a string, not an integer"),
    ("fmod", "fnod", "promote.f16[1].when.fnod", "unknown key 'fnod'"),
    ("fmod = 1", 'fmod = "yes"', "promote.f16[1].when.fmod", "the property 'fmod' is never 'yes'"),
    ('native.f16 = ["f32"]', 'native.f16 = ["f32", "float"]', "casts.native.f16[1]", "'float' is none of"),
    ('{ f32 = ["f16"] }', '{ f32 = ["i8"] }', "casts.shorten.f32[0]", "f32 to i8 is not in [casts.native]"),
]


@pytest.mark.parametrize("spell", SPELLINGS.values(), ids=SPELLINGS)
def test_spellings_mean_the_same(path, spell):
    assert load(path, spell(GOOD)) == load(path, GOOD)
    for old, new, key, message in FAULTS:
        with pytest.raises(FileError, match=re.escape(message)) as caught:
            load(path, spell(GOOD.replace(old, new, 1)))
        assert str(caught.value).startswith(f"{path}: {key}: ")
    with pytest.raises(FileError, match="not valid TOML") as caught:
        load(path, spell(GOOD.replace('"mine"', "mine")))
    first, _, caret = str(caught.value).split("\n")
    assert first.startswith(f"{path}:2:8: ")
    assert len(caret) == 8


def test_files_that_are_no_device(path):
    with pytest.raises(FileError, match=r"can't read the device file .* No such file"):
        load_device(str(path))
    with pytest.raises(FileError, match=":2:20: byte 0xF6 is not UTF-8"):
        load(path, GOOD.encode("latin-1", "replace"))
    with pytest.raises(FileError, match=":23:14: byte 0x0A is not UTF-16-LE"):
        load(path, ("\ufeff" + GOOD + "# cut in half\n").encode("utf-16-le")[:-1])
    with pytest.raises(FileError, match="larger than the limit"):
        load(path, GOOD + "#" * 2**20)
    with pytest.raises(FileError, match="not valid TOML"):
        load(path, "a = " + "[" * 5000)
    with pytest.raises(FileError, match="not a regular file"):
        load_device(path.parent)
    with pytest.raises(
        NpuError, match="no device 'ascend'; name one of ascend910b, ascend950, hexagon-v75, kirin9030"
    ):
        load_device("ascend")


def test_mutated_files_load_or_get_a_located_error(path):
    draw = random.Random(0)
    tokens = re.findall(r'"[^"]*"|\w+|\s+|.', GOOD)
    extra = [
        "[]",
        "{}",
        "[[",
        "]]",
        '""',
        '"""',
        "-1",
        "1.5",
        "9" * 30,
        "2020-01-01 10:00:00",
        "\r",
        "\0",
        "é",
    ]
    at_a_line = r":\d+:\d+: this is not valid TOML: .+\n.*\n *\^"
    at_a_key = r": [^:\n]*: .+"
    refused = 0
    for _ in range(1000):
        mutated = list(tokens)
        for _ in range(draw.randint(1, 2)):
            at = draw.randrange(len(mutated))
            mutated[at : at + draw.randint(0, 3)] = draw.choices(tokens + extra * 3, k=draw.randint(0, 1))
        try:
            load(path, "".join(mutated))
        except FileError as error:
            refused += 1
            assert re.fullmatch(re.escape(str(path)) + f"({at_a_line}|{at_a_key})", str(error))
    assert 500 < refused < 1000
