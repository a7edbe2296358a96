"""Mutates valid input, and collects whatever comes out of a reader other than one of our errors."""

import re
import traceback
from random import Random

from google.protobuf.message import Message

from xdsl_npu.dialects.npu.support.errors import NpuError

_TOKEN = re.compile(r'"[^"\n]*"|(?<=[\d?*])x|[%#!@^]?[A-Za-z_][\w.]*|\d+|\s+|.', re.DOTALL)
NUMBERS = [0, 1, 2, 3, -1, -2, 7, 33, 255, 2**31, 2**32, 10**12, 2**63 - 1, -(2**63)]
_ODD_NUMBERS = [
    *map(str, NUMBERS),
    str(2**63),
    "9" * 30,
    "9" * 5000,
    "1.0e999",
    "0x",
    "0xFFFFFFFFF",
    "٣",
    "²",
]
_ODD_WORDS = [
    *'()[]{}<>,:=?*-+"\\#%\0\né',
    '""',
    '"\\FF"',
    '"\\00"',
    "none",
    "true",
    "min",
    "mod",
    "unit",
    "[]",
]


def _kind(token):
    return "0" if token[0].isdigit() else "a" if token[0].isalpha() else token[0]


def mutate_text(text, random):
    """Most changes swap a token for one of its kind, so that they get past the first check."""
    tokens = _TOKEN.findall(text)
    solid = [index for index, token in enumerate(tokens) if not token.isspace()]
    numbers = [index for index in solid if tokens[index].isdigit()] or solid
    changed = list(tokens)
    for _ in range(random.choice([1, 1, 1, 2, 3])):
        at, change = random.choice(solid), random.randrange(12)
        if change < 4:
            changed[random.choice(numbers)] = random.choice(_ODD_NUMBERS)
        elif change < 8:
            changed[at] = random.choice([token for token in tokens if _kind(token) == _kind(tokens[at])])
        elif change == 8:
            changed[at] = random.choice(_ODD_WORDS) + random.choice(["", tokens[at]])
        elif change == 9:
            changed[at] = (
                "".join(tokens[at : at + random.randint(1, 6)]) * random.choice([1, 2, 40]) + tokens[at]
            )
        else:
            end = at + random.choice([1, 1, 2, 3, 8, len(tokens)])
            changed[at:end] = [""] * len(changed[at:end])
    return "".join(changed)


def mutate_bytes(raw, random):
    changed = bytearray(raw)
    for _ in range(random.choice([1, 1, 2, 4])):
        at = random.randrange(len(changed) + 1)
        removed, added = random.choice([(1, 1)] * 6 + [(0, 1), (1, 0), (4, 4), (len(raw), 0)])
        odd = [0, 1, 2, 0x7F, 0x80, 0xFF]
        changed[at : at + removed] = [random.choice([*odd, *random.randbytes(6)]) for _ in range(added)]
    return bytes(changed)


def mutate_message(original, random):
    """Changes a field of a protobuf message, which changed bytes seldom do without breaking the framing."""
    root = type(original).FromString(original.SerializeToString())
    messages, fields = [root], []
    for message in messages:
        for field, value in message.ListFields():
            items = list(value) if field.is_repeated else [value]
            messages += [item for item in items if isinstance(item, Message)]
            fields.append((message, field, items))
    texts = [item for *_, items in fields for item in items if isinstance(item, str)]
    for message, field, items in random.sample(fields, random.choice([1, 1, 2])):
        at = random.randrange(len(items))
        others = {int: NUMBERS, str: ["", "é\n\0", *texts], float: [0.0, -1.0, 1e38, float("nan")]}
        other = random.choice(others.get(type(items[at]), [items[at][:-1]] if field.type == 12 else items))
        items[at : at + 1] = random.choice([[other]] * 4 + [[], [items[at], other]])
        message.ClearField(field.name)
        try:
            message.MergeFrom(type(message)(**{field.name: items if field.is_repeated else items[-1]}))
        except (ValueError, IndexError):  # The field can't hold that number, or was dropped.
            continue
    return root.SerializeToString()


def findings(read, samples, mutate, seeds):
    """The first input for each place that raised what it shouldn't, and how many inputs were accepted."""
    found, accepted = {}, 0
    for seed in seeds:
        random = Random(seed)
        mutant = mutate(random.choice(samples), random)
        try:
            read(mutant)
            accepted += 1
        except Exception as error:
            if not isinstance(error, NpuError) or len(str(error)) > 2000:
                frame = traceback.extract_tb(error.__traceback__)[-1]
                found.setdefault(f"{frame.filename}:{frame.lineno}", (seed, error, mutant))
    return found, accepted
