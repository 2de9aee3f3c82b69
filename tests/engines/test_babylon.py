"""Files for the web, played in Babylon.js, against Blender."""

import json
import subprocess

import pytest

from support.three import HERE

pytestmark = pytest.mark.once


def test_all_that_shows_is_within_the_tolerance(subject, tmp_path):
    folder = subject.export(tmp_path, "web")
    requests = [[str(folder), each.after, each.clip, each.seconds, each.items] for each in subject.moments]
    command = ["node", HERE / "babylon_player.mjs"]
    done = subprocess.run(command, input=json.dumps(requests), capture_output=True, text=True, timeout=100)
    assert (done.returncode, done.stderr) == (0, "")
    for moment, vertices in zip(subject.moments, json.loads(done.stdout), strict=True):
        assert moment.error_mm(folder, vertices) <= 1, moment.clip
