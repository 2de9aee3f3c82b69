"""Render the exported elf with three.js in Chromium, above Blender's own render of the same frames."""

import argparse
import base64
import io
import json
import math
import os
import shutil
import sys
import tempfile
from pathlib import Path

import bpy
import numpy as np
from mathutils import Vector
from PIL import Image, ImageDraw

HERE = Path(__file__).resolve().parent
sys.path.insert(0, str(HERE.parent / "tests"))

from support import elven, web  # noqa: E402
from support.truth import TO_GLTF, playing, step  # noqa: E402

# Clip, frame, and the camera's angle from the front in degrees.
SHOTS = (("idle", 10, 20), ("walk", 13, 50), ("run", 16, -55), ("strike", 14, -32))
# In glTF's axes.
STUDIO = {"height": 2.1, "look": (0, 1, 0), "sun": (-1.5, 4, 4), "sunStrength": 2.2, "sky": 0.55}
BACKGROUND = "#2f3640"


def eye(degrees: float) -> tuple[float, float, float]:
    return (5 * math.sin(math.radians(degrees)), 1.7, 5 * math.cos(math.radians(degrees)))


def render_in_chromium(actor: Path, size: tuple[int, int]) -> list[Image.Image]:
    shots = [{"clip": clip, "time": (frame - 1) / 30, "eye": eye(angle)} for clip, frame, angle in SHOTS]
    with tempfile.TemporaryDirectory() as scratch:
        site = Path(scratch)
        shutil.copytree(actor, site / "elven")
        shutil.copy(HERE / "render_elf.html", site)
        (site / "shots.json").write_text(json.dumps({**STUDIO, "size": size, "items": [*elven.ITEMS], "shots": shots}))
        answer = json.loads(web.first_post(site, "render_elf.html"))
    if "error" in answer:
        raise RuntimeError(f"In Chromium: {answer['error']}")
    return [Image.open(io.BytesIO(base64.b64decode(picture))) for picture in answer["pictures"]]


def render_in_blender(blend: Path, size: tuple[int, int], samples: int) -> list[Image.Image]:
    bpy.ops.wm.open_mainfile(filepath=str(blend))
    scene = studio(size, samples)
    pictures = []
    with tempfile.TemporaryDirectory() as scratch:
        scene.render.filepath = str(Path(scratch, "frame.png"))
        for clip, frame, angle in SHOTS:
            aim(scene.camera, eye(angle), STUDIO["look"])
            with playing(elven.actions(clip)):
                for reached in step([1, frame]):
                    if reached == frame:
                        bpy.ops.render.render(write_still=True)
            pictures.append(Image.open(io.BytesIO(Path(scene.render.filepath).read_bytes())))
    return pictures


def differences(a: Image.Image, b: Image.Image) -> tuple[float, float]:
    """The share of covered pixels that only one picture covers, and the mean difference in colour, from 0 to 1."""
    first, second = (np.asarray(picture.convert("RGBA")) / 255 for picture in (a, b))
    cover = np.stack([first[..., 3], second[..., 3]])
    solid = cover.min(axis=0) == 1
    alone = (np.ptp(cover, axis=0) > 0.6).sum() / (cover.max(axis=0) > 0.5).sum()
    return float(alone), float(np.abs(first - second)[solid, :3].mean())


def sheet(*rows: list[Image.Image]) -> Image.Image:
    width, height = rows[0][0].size
    whole = Image.new("RGB", (width * len(rows[0]), height * len(rows)), BACKGROUND)
    for down, row in enumerate(rows):
        for across, picture in enumerate(row):
            whole.paste(picture, (width * across, height * down), picture)
    return whole


def poster(pictures: list[Image.Image]) -> Image.Image:
    """The poses in a row, each above the name of its file."""
    width, height = pictures[0].size
    whole = Image.new("RGB", (width * len(pictures), round(1.12 * height)), BACKGROUND)
    pen = ImageDraw.Draw(whole)
    for across, (picture, (clip, _, _)) in enumerate(zip(pictures, SHOTS, strict=True)):
        middle, ground = width * (across + 0.5), 0.965 * height
        pen.ellipse((middle - width / 4, ground - height / 28, middle + width / 4, ground + height / 28), "#252b33")
        whole.paste(picture, (width * across, 0), picture)
        pen.text((middle, 1.06 * height), f"elven.{clip}.glb", "#c3cad4", anchor="mm", font_size=height / 22)
    return whole.crop((0, whole.height // 14, *whole.size))


def studio(size: tuple[int, int], samples: int) -> bpy.types.Scene:
    scene = bpy.context.scene
    scene.render.engine, scene.render.film_transparent = "CYCLES", True
    scene.render.resolution_x, scene.render.resolution_y = size
    scene.cycles.samples, scene.cycles.use_denoising, scene.cycles.filter_width = samples, False, 1
    scene.view_settings.view_transform = "Standard"
    scene.world = bpy.data.worlds.new("sky")
    if not scene.world.node_tree:
        scene.world.use_nodes = True
    scene.world.node_tree.nodes["Background"].inputs["Color"].default_value = (*[STUDIO["sky"]] * 3, 1)
    scene.camera = bpy.data.objects.new("camera", bpy.data.cameras.new("camera"))
    lens = scene.camera.data
    lens.type, lens.sensor_fit, lens.ortho_scale = "ORTHO", "VERTICAL", STUDIO["height"]
    sun = bpy.data.objects.new("sun", bpy.data.lights.new("sun", "SUN"))
    sun.data.energy = STUDIO["sunStrength"]
    aim(sun, STUDIO["sun"], (0, 0, 0))
    for added in (scene.camera, sun):
        scene.collection.objects.link(added)
    return scene


def aim(viewer: bpy.types.Object, place: tuple[float, ...], target: tuple[float, ...]) -> None:
    viewer.location = np.array(place) @ TO_GLTF
    viewer.rotation_euler = Vector(np.subtract(place, target) @ TO_GLTF).to_track_quat("Z", "Y").to_euler()


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="holds elven.blend and elven/, as `tools/run.py example` leaves them")
    parser.add_argument("--picture", type=Path, help="also save three.js's row alone, for the README")
    arguments = parser.parse_args()
    blend, actor = arguments.folder / "elven.blend", arguments.folder / "elven"
    if not (blend.is_file() and actor.is_dir() and web.NODE_MODULES.is_dir()):
        print("Run `python tools/run.py example` and `python tools/run.py setup` first.", file=sys.stderr)
        return 1
    if not web.CHROMIUM:
        print("Install Chromium, or name it in KITBAKE_CHROMIUM.", file=sys.stderr)
        return 1
    size = (480, 600)
    played, rendered = render_in_chromium(actor, size), render_in_blender(blend, size, samples=16)
    for (clip, frame, _), *pair in zip(SHOTS, played, rendered, strict=True):
        print("{} at frame {}: outlines differ by {:.2%}, colours by {:.1%}".format(clip, frame, *differences(*pair)))
    sheet(played, rendered).save(arguments.folder / "elven.png")
    print(f"Saved {arguments.folder / 'elven.png'}")
    if arguments.picture:
        poster(played).save(arguments.picture, optimize=True)
    return 0


if __name__ == "__main__":
    status = main()
    sys.stdout.flush()
    os._exit(status)  # Some versions of bpy crash or hang in a normal exit.
