from hypothesis import given
from hypothesis import strategies as st

from kitbake.core.names import UniqueNames, unique_name

names = st.sampled_from(["a", "A", "a_2", "a_3", "a_2_2", "b"])


def test_repeats_are_numbered_past_the_names_that_are_taken():
    unique = UniqueNames(["a_3.glb"], key=str.lower)
    assert (unique.claim("a", ".glb"), unique.has_numbered) == ("a.glb", False)
    assert [unique.claim(stem, ".glb") for stem in "Aa"] == ["A_2.glb", "a_4.glb"]
    assert unique.has_numbered
    assert UniqueNames(["a"], first_number=1).claim("a") == "a_1"


@given(st.lists(names), st.lists(names))
def test_claims_are_distinct_and_each_takes_the_first_free_number(taken, wanted):
    unique, given_out = UniqueNames(taken), set(taken)
    for name in wanted:
        first_free = next(n for n in (name, *(f"{name}_{k}" for k in range(2, 999))) if n not in given_out)
        assert unique.claim(name) == unique_name(name, given_out) == first_free
        given_out.add(first_free)
