import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from kitbake.cli import main
from kitbake.formats import convert
from kitbake.runtime import Actor
from support import puppet
from support.htr_files import LEG, STILL, placed, segments_in, write_htr
from support.three import play_file, validate

pytestmark = pytest.mark.once


def run(*words):
    return main(["convert", *map(str, words)])


def assert_same(found, expected, tolerance=1e-5):
    np.testing.assert_allclose([found[name] for name in expected], list(expected.values()), atol=tolerance)


def test_three_js_plays_the_clip_file(tmp_path, capsys):
    clip = tmp_path / "out" / "leg.glb"
    assert run(write_htr(tmp_path / "kick.htr"), "-o", clip) == 0
    assert capsys.readouterr() == (f"Wrote the clip 'kick' to {clip}: 4 segments, 3 frames at 10 fps.\n", "")
    validate(clip)
    assert_same(play_file(clip)[0].nodes, placed(LEG, None))
    for number, frame in enumerate(play_file(clip, clip, [0, 0.1, 0.2], animation="kick")):
        assert_same(frame.nodes, placed(LEG, number))


def test_the_real_file_there_and_back(real_files, tmp_path):
    original, clip, back = real_files / "egnaro_skel_anim.htr", tmp_path / "a.glb", tmp_path / "b.htr"
    assert not convert(original, clip).problems + convert(clip, back).problems
    validate(clip)
    before, after = segments_in(original), segments_in(back)
    assert [(name, parent, base[6]) for name, (parent, base, _) in after.items()] == [
        (name, parent, base[6]) for name, (parent, base, _) in before.items()
    ]
    assert {"NumFrames 81", "DataFrameRate 24"} < {*back.read_text().splitlines()}
    for number, frame in zip((0, 33, 80), play_file(clip, clip, [0, 33 / 24, 80 / 24]), strict=True):
        assert_same(frame.nodes, placed(before, number, metres=0.001))
        assert_same(placed(after, number, metres=0.001), placed(before, number, metres=0.001))


ANGLES = st.tuples(*[st.sampled_from([0, 90, -90, 180]) | st.floats(-360, 360)] * 3)


@given(base=ANGLES, turns=st.lists(ANGLES, min_size=1, max_size=4), order=st.sampled_from(["ZYX", "XYZ", "YZX"]))
def test_any_rotation_comes_back(tmp_path_factory, base, turns, order):
    folder = tmp_path_factory.getbasetemp()
    segments = {"a": ("GLOBAL", (1, 2, 3, *base, 1), [(0, 1, 0, *turn) for turn in turns])}
    convert(write_htr(folder / "any.htr", segments, EulerRotationOrder=order), folder / "any.glb")
    convert(folder / "any.glb", folder / "any.htr")
    for frame in (None, *range(len(turns))):
        assert_same(placed(segments_in(folder / "any.htr"), frame, metres=0.001), placed(segments, frame, order))


def test_written_angles_do_not_jump(tmp_path):
    turns = [(0, 0, 0, 0, angle, 0) for angle in range(0, 700, 35)]
    convert(write_htr(tmp_path / "a.htr", {"a": ("GLOBAL", (0, 1, 0, 0, 0, 0, 1), turns)}), tmp_path / "a.glb")
    convert(tmp_path / "a.glb", tmp_path / "b.htr")
    np.testing.assert_allclose(segments_in(tmp_path / "b.htr")["a"][2], turns, atol=1e-3)


def test_several_roots_and_a_still_capture_keep_their_length(tmp_path):
    segments = {name: ("GLOBAL", (1, 0, 0, 0, 0, 0, 1), [STILL] * 5) for name in ("htr_root", "prop")}
    convert(write_htr(tmp_path / "a.htr", segments, DataFrameRate=29.97), tmp_path / "a.glb")
    validate(tmp_path / "a.glb")
    back = convert(tmp_path / "a.glb", tmp_path / "b.htr")
    assert (back.segments, back.frames, back.fps) == (2, 5, 29.97)


@pytest.mark.parametrize(("clip", "warnings"), [("veer", []), ("twist", ["htr-left-out"])])
def test_an_exported_clip_keeps_its_joints_places(tmp_path, clip, warnings):
    file = puppet.build(tmp_path / "puppet") / f"{clip}.glb"
    done = convert(file, tmp_path / "out.htr")
    assert (done.fps, done.frames, [problem.code for problem in done.problems]) == (10, 11, warnings)
    segments = segments_in(tmp_path / "out.htr")
    assert list(segments) == ["hips", "leg", "spine", puppet.ARM]
    for number, frame in enumerate(play_file(file, file, np.arange(11) / 10)):
        for name, matrix in placed(segments, number, metres=0.001).items():
            axes = frame.nodes[name][:3, :3]
            np.testing.assert_allclose(matrix[:3, 3], frame.nodes[name][:3, 3], atol=1e-5)
            np.testing.assert_allclose(matrix[:3, :3], axes / np.linalg.norm(axes, axis=0), atol=1e-5)


def test_names_that_htr_cannot_hold(tmp_path):
    tree = puppet.skeleton(["root", "a b", "a_b", "GLOBAL", "[x]#"], [-1, 0, 1, 2, 3], [0, 1, 1, 1, 1])
    puppet.write(tmp_path / "a.glb", tracks=[puppet.turn("[x]#", 0, 90)], tree=tree)
    (problem,) = convert(tmp_path / "a.glb", tmp_path / "a.htr", fps=2).problems
    assert problem.code == "htr-names"
    assert list(segments_in(tmp_path / "a.htr")) == ["a_b_1", "a_b", "GLOBAL_", "_x__"]


@pytest.mark.parametrize("converted", [False, True])
def test_the_runtime_plays_it_by_the_files_frame_numbers(tmp_path, converted):
    motion = write_htr(tmp_path / "kick.htr")
    convert(motion, tmp_path / "kick.glb")
    standing = {name: (parent, base, [STILL]) for name, (parent, base, _) in LEG.items()}
    convert(write_htr(tmp_path / "stand.htr", standing), tmp_path / "stand.glb")
    actor = Actor.load(tmp_path / "stand.glb")
    assert actor.add_clips(tmp_path / "kick.glb" if converted else motion) == ["kick"]
    actor.play_action("kick")
    actor.update(0.1)
    assert actor.get_action_frame() == pytest.approx(2)
    assert_same({name: actor.joint_matrix(name) for name in LEG}, placed(LEG, 1))


@pytest.mark.parametrize(
    ("words", "status", "message"),
    [
        ("absent.htr -o out.glb", 1, "cannot be read"),
        ("two.htr -o out.glb", 1, "two.htr:4: This is HTR2"),
        ("kick.htr -o out.fbx", 2, "converts to .glb"),
        ("kick.htr -o kick.htr", 2, "converts to .glb"),
        ("kick.htr -o out.glb --fps 5", 2, "its own frame rate"),
        ("puppet/puppet.glb -o out.htr", 1, "no animation"),
        ("puppet/walk.glb -o out.htr --fps nan", 2, "It is nan"),
        ("puppet/walk.glb -o out.htr --clip wlak", 1, "--clip: walk"),
        ("long.glb -o out.htr", 1, "The limits are"),
    ],
)
def test_bad_input_writes_nothing(tmp_path, monkeypatch, capsys, words, status, message):
    monkeypatch.chdir(tmp_path)
    puppet.build(tmp_path / "puppet")
    puppet.write(tmp_path / "long.glb", tracks=[puppet.slide("leg", 0, 1, 1e30)])
    write_htr(tmp_path / "kick.htr")
    write_htr(tmp_path / "two.htr", FileVersion=2)
    assert run(*words.split()) == status
    assert message in capsys.readouterr().err
    assert not list(tmp_path.glob("out*"))
