"""`kitbake play --record`, run with no display."""

import io
import os
import subprocess
import sys

import numpy as np
import pytest
from PIL import Image, ImageSequence

from kitbake.cli import main
from kitbake.core.clip import Clip
from kitbake.core.model import Mesh, Model, Primitive, Texture
from kitbake.formats.gltf.write import encode_glb
from support.puppet import build, skeleton, track

pytestmark = pytest.mark.once
pytest.importorskip("panda3d")

RED, GREEN, BLUE, BROWN = (255, 0, 0), (0, 255, 0), (0, 0, 255), (128, 64, 16)
GRAPH = """<animationGraph initialState="rest">
  <state name="rest"><clip name="still"/></state>
  <state name="up"><clip name="rise" loop="false"/></state>
  <transitions fromState="rest"><transition action="jump" toState="up"/></transitions>
</animationGraph>"""


def card(path, **material):
    """A square metre facing the front: red and green above blue and brown. In a second, `rise` lifts it by 0.2."""
    picture = io.BytesIO()
    Image.fromarray(np.uint8([[RED, GREEN], [BLUE, BROWN]])).save(picture, "PNG")
    uvs = np.float32([(0, 1), (1, 1), (1, 0), (0, 0)])
    corners = np.float32([(-0.5, 0, 0), (0.5, 0, 0), (0.5, 1, 0), (-0.5, 1, 0)])
    square = Primitive(corners, np.array([[0, 1, 2], [0, 2, 3]]), uvs=(uvs,), material=0)
    material |= {"name": "card", "pbrMetallicRoughness": {"baseColorTexture": {"index": 0}, "metallicFactor": 0}}
    texture = Texture("quarters", "image/png", picture.getvalue(), sampler={"magFilter": 9728})
    clips = [
        Clip(name, (track("card", "translation", [0, 1], [(0, 0, 0), (0, height, 0)]),))
        for name, height in (("rise", 0.2), ("still", 0))
    ]
    tree = skeleton(["root", "card"], [-1, 0], [0, 0])
    path.write_bytes(
        b"".join(encode_glb(Model(tree, (Mesh("card", 1, (square,)),), (), (material,), (texture,), clips)))
    )
    return path


@pytest.fixture
def unlit(tmp_path):
    return card(tmp_path / "card.glb", extensions={"KHR_materials_unlit": {}})


def play(*words):
    environment = {name: value for name, value in os.environ.items() if "DISPLAY" not in name}
    command = [sys.executable, "-m", "kitbake.cli", "play", *map(str, words)]
    return subprocess.run(command, env=environment, capture_output=True, text=True, timeout=200)


def record(actor, output, *words):
    """Each frame's pixels and milliseconds, and what was said on stderr."""
    result = play(actor, "--record", output, "--size", "200x160", "--angle", 0, *words)
    assert result.returncode == 0, result.stderr
    with Image.open(output) as picture:
        frames = [(np.array(f.convert("RGB"), int), f.info.get("duration")) for f in ImageSequence.Iterator(picture)]
    return *zip(*frames, strict=True), result.stderr


def patch(pixels, color):
    """The middle row and column of what has this colour."""
    found = np.argwhere(np.abs(pixels - color).max(axis=2) <= 6)
    assert len(found) > 500
    return found.mean(axis=0)


def test_a_png_has_the_texture_upright_and_in_its_own_colours(unlit, tmp_path):
    (pixels,), _, said = record(unlit, tmp_path / "new folder" / "é.PNG")
    red, green, blue, brown = (patch(pixels, color) for color in (RED, GREEN, BLUE, BROWN))
    side = green[1] - red[1]
    assert pixels.shape == (160, 200, 3) and not said and side > 30
    assert np.array([green, blue, brown]) - red == pytest.approx(side * np.array([(0, 1), (1, 0), (1, 1)]), abs=3)


def test_a_lit_surface_is_shaded_and_casts_a_shadow(tmp_path):
    (pixels,), *_ = record(card(tmp_path / "card.glb"), tmp_path / "lit.png")
    assert 180 < pixels[60, 80, 0] < 253 and pixels[60, 80, 1:].max() < 60
    beside = pixels[115:135].sum(axis=2)
    assert beside[:, 30:50].min() < 0.85 * beside[:, 150:170].min()  # The sun is on the camera's right.


def test_a_gif_plays_the_clip_once_round(unlit, tmp_path):
    frames, times, _ = record(unlit, tmp_path / "rise.gif")
    heights = np.array([-patch(pixels, RED)[0] for pixels in frames])
    half_metre = patch(frames[0], GREEN)[1] - patch(frames[0], RED)[1]
    assert sum(times) == 1000 and (np.diff(heights[::3]) > 0).all()
    assert (heights[-1] - heights[0]) / half_metre == pytest.approx(2 * 0.2 * 24 / 25, rel=0.1)


def test_triggers_come_at_their_time_and_one_that_leads_nowhere_is_reported(unlit, tmp_path):
    (tmp_path / "graph.xml").write_text(GRAPH)
    words = "--graph", tmp_path / "graph.xml", "--trigger", "jump@1", "--trigger", "jump@1.2", "--at", 0.6
    _, times, said = record(unlit, tmp_path / "jump.gif", *words, "--seconds", 0.8)
    assert (times[0], sum(times)) == (400, 800)  # Equal frames are joined.
    assert "jump: At 1.2 s it leads nowhere from 'up'" in said


def test_a_damaged_texture_shows_as_magenta(unlit, tmp_path):
    unlit.write_bytes(unlit.read_bytes().replace(b"IHDR", b"XXXX"))
    (pixels,), *_ = record(unlit, tmp_path / "card.png")
    assert patch(pixels, (255, 0, 255))[1] == pytest.approx(99.5, abs=1)


def test_without_a_display_the_window_points_to_record(unlit):
    if sys.platform != "linux":
        pytest.skip("this system has no X11 to take away")
    result = play(unlit)
    assert result.returncode == 1 and "--record" in result.stderr and "Traceback" not in result.stderr


@pytest.mark.parametrize(
    ("words", "status", "message"),
    [
        ("nowhere", 1, "does not exist"),
        (".", 1, "puppet"),
        ("puppet --clip wlak", 1, "Did you mean 'walk'"),
        ("puppet --equip swrod", 1, "Did you mean 'sword'"),
        ("puppet --graph none.xml", 1, "none.xml"),
        ("card.glb --graph graph.xml --record a.gif --trigger jmup@1", 1, "Did you mean 'jump'"),
        ("card.glb --graph graph.xml --set speed=1", 1, "speed"),
        ("puppet --record a.mp4", 2, "a .png or a .gif"),
        ("puppet --record a.png --seconds 2", 2, "FILE.gif"),
        ("puppet --record a.gif --trigger jump@1", 2, "--graph"),
        ("puppet --record a.gif --at nan", 2, "no number"),
        ("puppet --size 10x10", 2, "640x480"),
        ("puppet --record a.gif --seconds 600 --size 4000x4000", 2, "Lower --seconds"),
    ],
)
def test_mistakes_are_explained_and_nothing_is_written(unlit, tmp_path, monkeypatch, capsys, words, status, message):
    build(tmp_path / "puppet")
    (tmp_path / "graph.xml").write_text(GRAPH)
    monkeypatch.chdir(tmp_path)
    assert main(["play", *words.split()]) == status
    assert message in capsys.readouterr().err
    assert sorted(path.name for path in tmp_path.iterdir()) == ["card.glb", "graph.xml", "puppet"]


def test_without_panda3d_it_says_what_to_install(unlit, monkeypatch, capsys):
    monkeypatch.setitem(sys.modules, "panda3d", None)
    assert main(["play", str(unlit)]) == 1
    assert "pip install panda3d" in capsys.readouterr().err
