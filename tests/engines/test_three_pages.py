"""The guide's code under Node, and the example in Chromium with the package as npm installs it."""

import base64
import io
import json
import re
import shutil
import subprocess

import numpy as np
import pytest
from PIL import Image

from kitbake.cli import main
from support import web
from support.exports import export_file
from support.graphs import ROOT
from support.three_package import run_module

pytestmark = pytest.mark.once

# This steps the example's frames itself, so that the result does not depend on the machine's speed.
DRIVER = """
<script>
  const answer = (body) => fetch('/', { method: 'POST', body: JSON.stringify(body) });
  addEventListener('error', ({ message }) => answer({ error: message ?? 'A script did not load.' }), true);
  console.error = console.warn = (...words) => answer({ error: words.join(' ') });
  let nextFrame, time = 0;
  requestAnimationFrame = (callback) => {
    if (!nextFrame) setTimeout(play);
    nextFrame = callback;
  };
  function after(type, code, frames) {
    dispatchEvent(new KeyboardEvent(type, { code }));
    while (frames--) nextFrame(time += 100);
    return [document.querySelector('#status').textContent, document.querySelector('canvas').toDataURL().split(',')[1]];
  }
  function play() {
    const steps = [['keyup', 'KeyD', 1], ['keydown', 'KeyD', 2], ['keydown', 'Space', 6], ['keydown', 'KeyE', 1]];
    answer({ shown: steps.map((step) => after(...step)) });
  }
</script>
"""


@pytest.fixture(scope="module")
def site(elf_blend, tmp_path_factory):
    folder = export_file(elf_blend, tmp_path_factory.mktemp("site"), engine="web") / "elven"
    assert main(["graph", "compile", str(ROOT / "examples" / "elven.graph.xml"), "--actor", str(folder)]) == 0
    return folder.parent


def test_the_guides_code_gives_the_values_that_it_shows(site):
    code = "\n".join(block for block in web.snippets() if "elven." in block and "GLTFLoader" not in block)
    claim = re.compile(r"^(.*); // -> (.*)$", re.MULTILINE)
    start = (
        "import { Scene } from 'three';\nconst scene = new Scene(), seen = [];\nglobalThis.location = new URL(site);\n"
    )
    seen = run_module(start + claim.sub(r"seen.push(\1);", code) + "answer(seen);", site)
    assert seen == [json.loads(value) for _, value in claim.findall(code)] != []


def npm(folder, *words):
    command = [shutil.which("npm"), *words, "--offline", "--silent", f"--cache={folder / 'npm-cache'}"]
    return subprocess.run(command, cwd=folder, capture_output=True, text=True, check=True).stdout.strip()


def share_of(picture, channel):
    """The share of the pixels in which one of red, green and blue far outweighs the others."""
    pixels = np.asarray(Image.open(io.BytesIO(base64.b64decode(picture))).convert("RGB"), float)
    return np.mean(pixels[..., channel] > 20 + 1.2 * np.delete(pixels, channel, axis=2).max(axis=2))


@pytest.mark.skipif(not web.CHROMIUM, reason="install Chromium, or name it in KITBAKE_CHROMIUM")
def test_the_example_plays_in_chromium_from_the_packed_package(site):
    (site / "package.json").write_text("{}")
    npm(site, "install", "--legacy-peer-deps", f"./{npm(site, 'pack', web.PACKAGE)}")
    installed = {path.name for path in (site / "node_modules" / "kitbake-three").iterdir()}
    assert installed == {"LICENSE", "README.md", "index.d.ts", "package.json", "src"}
    shutil.copytree(web.EXAMPLE, site, dirs_exist_ok=True)
    page = (site / "index.html").read_text("utf-8").replace("./kitbake-three/", "./node_modules/kitbake-three/")
    (site / "index.html").write_text(page.replace("<canvas>", DRIVER + "<canvas>"), "utf-8")

    answer = json.loads(web.first_post(site, "index.html"))
    assert "error" not in answer, answer["error"]
    statuses, (idle, _, striking, _) = zip(*answer["shown"], strict=True)
    assert statuses == (
        "idle · sword and shield · hits: 0",
        "move · sword and shield · hits: 0",
        "attack · sword and shield · hits: 1",
        "attack · sword · hits: 1",
    )
    # Only the shield's texture is green, and it faces the camera only at first. The cape is red.
    assert share_of(idle, 1) > 0.001 > share_of(striking, 1)
    assert share_of(striking, 0) > 0.002
