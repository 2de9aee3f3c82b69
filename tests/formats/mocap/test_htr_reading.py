import itertools
import math
import random
import re

import numpy as np
import pytest

from kitbake.core.problem import KitbakeError
from kitbake.formats.mocap.htr_read import read_htr
from support.htr_files import LEG, STILL, htr_text, placed, segments_in

pytestmark = pytest.mark.once
CLEAN = htr_text()


@pytest.fixture
def read(tmp_path):
    def run(text):
        (tmp_path / "take.htr").write_bytes(text.encode() if isinstance(text, str) else text)
        return read_htr(tmp_path / "take.htr")

    return run


def matrices(motion, frame):
    pose = motion.skeleton.rest if frame is None else motion.poses[frame]
    return dict(zip(motion.skeleton.names, motion.skeleton.model_matrices(pose), strict=True))


def assert_moves_as(motion, segments, frames=(None, 0, 1, 2), **rules):
    for frame in frames:
        found, expected = matrices(motion, frame), placed(segments, frame, **rules)
        assert found.keys() == expected.keys()
        np.testing.assert_allclose([found[name] for name in expected], list(expected.values()), atol=1e-9)


def arm(base, frame):
    """A root, and a tip one unit along its X."""
    return {"root": ("GLOBAL", (*base, 1), [frame]), "tip": ("root", (1, 0, 0, 0, 0, 0, 1), [STILL])}


def tip(motion):
    return pytest.approx(matrices(motion, 0)["tip"][:3, 3].tolist(), abs=1e-9)


def test_translation_is_base_plus_frame_and_rotation_base_times_frame(read):
    # The frame turns X onto Y, and then the base turns Y onto Z. The base does not turn the frame's translation.
    motion, problems = read(htr_text(arm((1, 2, 3, 90, 0, 0), (10, 20, 30, 0, 0, 90))))
    assert (tip(motion), problems) == ([11, 22, 34], [])


@pytest.mark.parametrize(("order", "place"), [("ZYX", [0, 1, 0]), ("XYZ", [0, 0, 1])])
def test_the_last_letter_turns_first(read, order, place):
    assert tip(read(htr_text(arm(STILL, (0, 0, 0, 90, 0, 90)), EulerRotationOrder=order))[0]) == place


@pytest.mark.parametrize("order", ["".join(axes) for axes in itertools.permutations("XYZ")])
def test_every_order(read, order):
    assert_moves_as(read(htr_text(EulerRotationOrder=order))[0], LEG, order=order)


def test_radians(read):
    segments = arm((0, 0, 0, math.pi / 2, 0, 0), (0, 0, 0, 0, 0, math.pi / 2))
    assert tip(read(htr_text(segments, RotationUnits="radians"))[0]) == [0, 0, 1]


@pytest.mark.parametrize(
    ("unit", "metres"),
    [("mm", 0.001), ("cm", 0.01), ("dm", 0.1), ("m", 1), ("inches", 0.0254), ("in", 0.0254), ("Centimeters", 0.01)],
)
def test_units_and_scale_factor(read, unit, metres):
    motion, _ = read(htr_text(CalibrationUnits=unit, ScaleFactor=2))
    assert_moves_as(motion, LEG, metres=2 * metres)
    assert motion.capture.lengths[1] == pytest.approx(metres)


@pytest.mark.parametrize(("axis", "place"), [("X", [-20, 11, 30]), ("Y", [11, 20, 30]), ("Z", [11, 30, -20])])
def test_the_axis_of_gravity_becomes_y(read, axis, place):
    assert tip(read(htr_text(arm(STILL, (10, 20, 30, 0, 0, 0)), GlobalAxisofGravity=axis))[0]) == place


HABITS = {
    "lower case": lambda text: text.lower(),
    "upper case keywords": lambda text: re.sub(
        "hips|thigh|shin|foot", lambda m: m[0].lower(), text.upper(), flags=re.IGNORECASE
    ),
    "titles in another case": lambda text: text.replace("[thigh]", "[ Thigh ]").replace("s&H", "s & H"),
    "crlf": lambda text: text.replace("\n", "\r\n"),
    "cr": lambda text: text.replace("\n", "\r"),
    "spaces": lambda text: text.replace("\t", "   "),
    "padding and blank lines": lambda text: text.replace("\n", " \t\n\n  "),
    "comments": lambda text: "# [Take 1]\n" + text.replace("\n", "# so [far]\n#\n"),
    "no scale factor": lambda text: text.replace("ScaleFactor 1\n", ""),
    "no end marker": lambda text: text.removesuffix("\n[EndOfFile]\n"),
    "text after the end": lambda text: text + "[notes]\nanything\x1a",
    "quoted values": lambda text: text.replace("htr", '"htr"'),
    "bom": lambda text: text.encode("utf-8-sig"),
    "utf-16": lambda text: text.replace("\n", "\r\n").encode("utf-16"),
    "utf-16 with no bom": lambda text: text.encode("utf-16-be"),
    "children first": lambda _: htr_text(dict(reversed(LEG.items()))),
    "frames from 0": lambda _: htr_text(first=0),
}


@pytest.mark.parametrize("habit", HABITS)
def test_files_as_people_save_them(read, habit):
    motion, problems = read(HABITS[habit](CLEAN))
    assert_moves_as(motion, LEG)
    assert (problems, motion.capture.first_frame) == ([], 0 if habit == "frames from 0" else 1)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16", "cp1252"])
@pytest.mark.parametrize("separator", ["\t", " "])
def test_accents_and_spaces_in_names(read, encoding, separator):
    text = CLEAN.replace("thigh", "cuisse élevée").replace("shin", "cuisse élevée 2").replace("\t", separator)
    skeleton = read(text.encode(encoding))[0].skeleton
    assert skeleton.names == ("hips", "cuisse élevée", "cuisse élevée 2", "foot")
    assert skeleton.parents.tolist() == [-1, 0, 1, 2]


def test_a_base_pose_of_zeros_rests_as_the_first_frame(read):
    segments = {name: (parent, (*STILL, 1), [base[:6], frames[2]]) for name, (parent, base, frames) in LEG.items()}
    motion, _ = read(htr_text(segments))
    assert_moves_as(motion, segments, frames=(0, 1))
    assert_moves_as(motion, LEG, frames=(None,))


def test_warnings(read):
    text = (
        CLEAN.replace("45\t0\t0\t1", "45\t0\t0\t1.2").replace("NumFrames 3", "NumFrames 2").replace("ScaleF", "Skale")
    )
    motion, problems = read(text)
    found = [(problem.code, problem.subject.rpartition(":")[2]) for problem in problems]
    assert found == [("htr-keyword", "13"), ("htr-frame-count", "6"), ("htr-scale", "34")]
    assert "shin is not 1 (here 1.2)" in problems[2].cause
    assert_moves_as(motion, LEG)


def test_frames_with_no_data_hold_the_last_known(read):
    def with_frames(**picks):
        return {
            name: (*rest, [[*frames, STILL, (9999999,) * 7][n] for n in picks.get(name, range(3))])
            for name, (*rest, frames) in LEG.items()
        }

    motion, (problem,) = read(htr_text(with_frames(thigh=(0, 1, -1), shin=(-1, 1, 2), foot=(-1, -1, -1))))
    assert_moves_as(motion, with_frames(thigh=(0, 1, 1), shin=(1, 1, 2), foot=(3, 3, 3)))
    assert problem.subject.endswith(":31") and "thigh, shin, foot" in problem.cause


@pytest.mark.parametrize(
    ("old", "new", "line", "words"),
    [
        (CLEAN, "", 1, "no HTR file"),
        ("FileVersion 1", "FileVersion 2", 4, "HTR2"),
        ("FileType htr", "FileType HTR2", 2, "HTR2"),
        ("[hips]", "[Frame 1]", 24, "HTR2"),
        ("NumSegments 4", "NumSegments 5", 5, "has 4 segments"),
        ("NumFrames 3", "NumFrames 4", 27, "3 frames where 4 belong"),
        ("NumFrames 3", "NumFrames 99999999999", 6, "the limit is"),
        ("DataFrameRate 10", "DataFrameRate 0", 7, "DataFrameRate is 0"),
        ("DataFrameRate 10\n", "", 1, "lacks DataFrameRate"),
        ("ZYX", "ZYZ", 8, "one of: XYZ"),
        ("Units m", "Units furlongs", 9, "furlongs"),
        ("ScaleFactor 1", "CalibrationUnits cm", 13, "another value on line 9"),
        ("shin\tthigh", "shin\tthihg", 17, "Did you mean 'thigh'"),
        ("shin\tthigh", "shin", 17, "lacks a parent"),
        ("hips\tGLOBAL", "hips\tfoot", 15, "cycle"),
        ("foot\tshin", "shin\thips", 18, "already, on line 17"),
        ("foot\tshin\n", "", 22, "not in the hierarchy"),
        ("170\t10", "170", 21, "6 values where 7 belong"),
        ("0.02", "0,02", 34, "with a point"),
        ("0.02", "nan", 34, "'nan' is no number"),
        ("0.02", "1e999", 34, "beyond"),
        ("2\t0\t0.02", "7\t0\t0.02", 34, "Frame 7 stands where frame 2"),
        ("[foot]", "[shin]", 36, "has frames already"),
        (CLEAN[CLEAN.index("[foot]") :], "", 35, "no frames for foot"),
        (CLEAN[CLEAN.index("25\t0\t1") :], "", 39, "5 values where 8"),
        (CLEAN[CLEAN.index("[BasePosition]") :], "", 18, "no [BasePosition]"),
        ("0.02", "1" * 20_000, 34, "longer than"),
    ],
    ids=lambda value: str(value)[:20],
)
def test_errors_name_the_line(read, old, new, line, words):
    with pytest.raises(KitbakeError, match=rf"take\.htr:{line}: .*{re.escape(words)}"):
        read(CLEAN.replace(old, new).replace("\n", "\r\n"))


def test_limits(read, monkeypatch):
    def chain(count, parent):
        return htr_text(
            {f"b{n}": (parent(n) if n else "GLOBAL", (*STILL, 1), [STILL]) for n in range(count)}, NumSegments=None
        )

    assert len(read(chain(256, lambda n: f"b{n - 1}"))[0].skeleton.names) == 256
    with pytest.raises(KitbakeError, match="nested more than 256"):
        read(chain(257, lambda n: f"b{n - 1}"))
    with pytest.raises(KitbakeError, match="more than 4,096 segments"):
        read(chain(4097, lambda _: "b0"))
    monkeypatch.setattr("kitbake.formats.mocap.htr_text.MAX_BYTES", len(CLEAN) - 1)
    with pytest.raises(KitbakeError, match="larger than"):
        read(CLEAN)


def test_damaged_files_give_finite_motion_or_an_error_with_a_line(read):
    chance, refused = random.Random(8), 0
    junk = [
        "",
        "\n",
        "\t",
        "[",
        "]",
        "#",
        "-",
        "0",
        "-1",
        "1e12",
        "1e-320",
        "inf",
        "GLOBAL",
        "hips",
        "[hips]",
        "\0",
        "é",
    ]
    for _ in range(1500):
        parts = re.split(r"(\s)", CLEAN)
        for _ in range(chance.randint(1, 3)):
            start = chance.randrange(len(parts))
            parts[start : start + chance.choice([0, 1, 1, 1, 16])] = [chance.choice(chance.choice([junk, parts]))]
        try:
            motion, _ = read("".join(parts))
            assert np.isfinite(motion.skeleton.model_matrices(motion.poses)).all()
        except KitbakeError as error:
            assert re.search(r"take\.htr:[1-9]\d*$", error.problem.subject)
            refused += 1
    assert 500 < refused < 1450


def test_the_real_file(real_files):
    path = real_files / "egnaro_skel_anim.htr"
    motion, problems = read_htr(path)
    assert (len(motion.skeleton.names), motion.frame_count, motion.capture.fps, problems) == (89, 81, 24, [])
    assert_moves_as(motion, segments_in(path), frames=(None, 0, 33, 70), metres=0.001)
