"""Files for the web, played by kitbake-three, against Blender."""

import pytest

from support.three_package import play_steps

pytestmark = pytest.mark.once


def test_all_that_shows_is_within_the_tolerance(subject, tmp_path):
    folder = subject.export(tmp_path, "web")
    steps = []
    for moment in subject.moments:
        steps.append({"clip": moment.after, "items": [], "seconds": 0.37})
        steps.append({"clip": moment.clip, "items": moment.items, "seconds": moment.seconds})
    for moment, shown in zip(subject.moments, play_steps(folder, steps)[1::2], strict=True):
        assert moment.error_mm(folder, shown["vertices"]) <= 1, moment.clip
