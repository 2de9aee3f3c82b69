"""Seeded damage to good files. Each command gives a result or a KitbakeError, and no other exception or warning."""

import json
import os
import random
import shutil
from copy import deepcopy

import numpy as np
import pytest

from kitbake.cli import main
from kitbake.core.deform import posed_positions
from kitbake.core.problem import KitbakeError
from kitbake.formats.gltf.read import read_model
from support.gltf_files import exported_puppet, glb, parts_of, rich_model, write_model

pytestmark = [pytest.mark.once, pytest.mark.filterwarnings("error")]
ROUNDS = int(os.environ.get("KITBAKE_FUZZ_ROUNDS", "1"))
JUNK = [None, True, -1, 0, 1, 2, 3, 7, 0.5, 2.0, 5121, 5126, 2**31, 10**30, 1e38, -1e300, "", "x", "\0\ud800", "VEC4"]
JUNK += ["STEP", "CUBICSPLINE", "weights", "pointer", "/materials/0/name/x", [], [0], [[]], [None], {}, {"index": 0}]
ADDED = ["matrix", "children", "mesh", "skin", "weights", "sparse", "byteStride", "uri", "extensions", "extras", "mode"]


def places(value):
    for key, item in value.items() if isinstance(value, dict) else enumerate(value):
        yield value, key
        if isinstance(item, dict | list):
            yield from places(item)


def damaged(document, chance):
    document = deepcopy(document)
    for _ in range(chance.randint(1, 2)):
        # Section by section, or the long lists would take nearly all of it.
        section = chance.choice([key for key, item in document.items() if item and isinstance(item, dict | list)])
        owner, key = chance.choice([(document, section), *places(document[section])])
        how = chance.random()
        if how < 0.2:
            del owner[key]
        elif how < 0.3 and isinstance(owner, dict):
            owner[chance.choice(ADDED)] = deepcopy(chance.choice(JUNK))
        elif how < 0.6 and type(owner[key]) is int:
            owner[key] += chance.choice([-4, -1, 1, 4])
        else:
            owner[key] = deepcopy(chance.choice(JUNK))
    return document


def damaged_file(parts, chance):
    if chance.random() < 0.85:
        return glb(damaged(parts[0], chance), parts[1])
    data = bytearray(glb(*parts))
    for _ in range(chance.randint(1, 8)):
        data[chance.randrange(chance.choice([28, len(data)]))] = chance.choice([0, 127, 255, chance.randrange(256)])
    return data


def run(*words):
    status = main([*map(str, words)])
    assert status in (0, 1)
    return status


def test_what_is_read_can_be_played(tmp_path):
    chance, path, refused = random.Random(1), tmp_path / "a.glb", 0
    parts = parts_of(write_model(path, rich_model(quantized=True)))
    for _ in range(600 * ROUNDS):
        path.write_bytes(damaged_file(parts, chance))
        try:
            model = read_model(path)
        except KitbakeError as error:
            assert error.problem.cause and error.problem.remedy
            refused += 1
            continue
        for clip in model.clips:
            with np.errstate(over="ignore", invalid="ignore"):
                pose = clip.poses(model.skeleton, np.array([0.4]))[0]
                for mesh in model.meshes:
                    posed_positions(mesh, model.skins, model.skeleton.model_matrices(pose), np.array(mesh.weights))
            assert np.isfinite(pose.matrices()).all()
    assert 200 < refused / ROUNDS < 550


def test_commands_on_a_damaged_file(tmp_path, capsys):
    chance, bad, out = random.Random(2), tmp_path / "bad.glb", tmp_path / "out.glb"
    good = write_model(tmp_path / "good.glb", rich_model())
    parts, merged = parts_of(good), 0
    parts[0]["animations"][0]["name"] = "other"
    for _ in range(100 * ROUNDS):
        bad.write_bytes(damaged_file(parts, chance))
        run("convert", bad, "-o", tmp_path / "out.htr")
        run("inspect", bad)
        if run("merge", *chance.sample([good, bad], 2), "-o", out, *["--timeline"] * chance.randint(0, 1)) == 0:
            assert read_model(out).clips
            merged += 1
        else:
            assert "good.glb: error" not in capsys.readouterr().err
    assert 10 < merged / ROUNDS < 80


def test_commands_on_a_damaged_actor(tmp_path):
    chance, whole, merged = random.Random(3), exported_puppet(tmp_path / "whole"), 0
    folder = shutil.copytree(whole, tmp_path / "actor")
    names = ["puppet.kit.json"] * 3 + ["puppet", "melt", "burst", "blink", "sword", "tunic", "cape.walk", "tunic.melt"]
    for _ in range(40 * ROUNDS):
        name = chance.choice(names)
        file = folder / (name if name.endswith("json") else f"{name}.glb")
        if name.endswith("json"):
            file.write_text(json.dumps(damaged(json.loads(file.read_text()), chance)))
        else:
            file.write_bytes(damaged_file(parts_of(file), chance))
        run("inspect", folder)
        timeline = ["--timeline"] * chance.randint(0, 1)
        merged += run("merge", folder, "--equip", "sword;tunic;cape", "-o", tmp_path / "out.glb", *timeline) == 0
        shutil.copy(whole / file.name, file)
    assert 2 < merged / ROUNDS < 35
