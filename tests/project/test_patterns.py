"""Every rewrite says what it does, and the manual lists it."""

import pytest
from support.reference import all_patterns, equations_and_conditions, rewrites

from xdsl_npu.dialects.npu.canonical.stock import CANONICALIZATION_PATTERNS


@pytest.mark.parametrize("pattern", all_patterns(), ids=lambda pattern: pattern.__name__)
def test_a_pattern_is_headed_by_its_equation(pattern):
    equations, _ = equations_and_conditions(pattern)
    assert equations and all(" -> " in line for line in equations), "start with, say, `neg(neg(x)) -> x`"


def test_each_pattern_of_a_pass_is_in_the_manual():
    listed = {pattern for patterns in rewrites().values() for pattern in patterns}
    dispatchers = set(map(type, CANONICALIZATION_PATTERNS))
    of_passes = {pattern for pattern in all_patterns() if ".interop." not in pattern.__module__}
    assert listed == of_passes - dispatchers
