import pickle

import pytest
from hypothesis import given
from hypothesis import strategies as st

from kitbake.core.problem import KitbakeError, Problem, some

pytestmark = pytest.mark.once


@given(st.text(st.characters(exclude_categories=())))
def test_no_name_can_break_the_line(name):
    for shown in (str(Problem("code", name, name, "", file=name)), str(KitbakeError("code", name, name, ""))):
        assert shown.isprintable() and shown.encode()


def test_a_problem_names_its_file_once():
    assert str(Problem("odd", "épée", "Why.", "Fix.", file="a.blend")) == "a.blend: warning: épée: Why. Fix. [odd]"
    assert str(Problem("odd", "a.glb", "Why.", "Fix.", "error", "a.glb")) == "error: a.glb: Why. Fix. [odd]"


def test_an_error_survives_the_way_from_another_process():
    error = pickle.loads(pickle.dumps(KitbakeError("odd", "a", "Why.", "Fix.")))
    assert error.problem == Problem("odd", "a", "Why.", "Fix.", "error")


def test_long_lists_are_cut():
    assert (some("abc", 3), some("abcde", 3)) == ("a, b, c", "a, b, c and 2 more")
