from hypothesis import given
from hypothesis import strategies as st

from kitbake.core.names import UniqueNames, unique_name, words_of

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


def test_words_part_at_signs_digits_and_capitals():
    assert words_of("mixamorig:HipsIKCtrl_01.L") == ["mixamorig", "hips", "ik", "ctrl", "l"]
    assert words_of("Bip01 PÉLVIS") == ["bip", "pélvis"]


@given(st.lists(st.text("abcxyz", min_size=2)), st.sampled_from(["_", ".", " ", "01", ""]))
def test_words_come_back_however_they_were_joined(words, between):
    assert words_of(between.join(word.title() for word in words)) == words
