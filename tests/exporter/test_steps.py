"""The steps after sampling work on plain data, with no Blender."""

import subprocess
import sys
from contextlib import nullcontext
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

import kitbake
from kitbake.exporter.bake.model_builder import plain_builder
from kitbake.exporter.cache.build_record import BuildRecord, ClipBuildRecord
from kitbake.exporter.check.diagnose import Evidence, diagnose
from kitbake.exporter.engines import ENGINES
from kitbake.exporter.export_clip import ClipExporter
from kitbake.exporter.fit.fitted_clip import FittedClip
from kitbake.exporter.output.actor_folder import ActorFolder
from kitbake.exporter.output.file_names import FileNames
from kitbake.exporter.output.index_builder import draft_index
from kitbake.exporter.output.write_files import write_models
from kitbake.exporter.plan.motion_traits import CachedTraits
from kitbake.exporter.plan.plan import make_plan
from kitbake.exporter.plan.sampled_asset import SampledAsset, TakeInfo
from kitbake.exporter.settings import Settings
from kitbake.exporter.traits import Trait, TraitKind
from kitbake.scene.samples import (
    Cause,
    Deformer,
    Influences,
    MeshData,
    MeshFrame,
    ObjectOrBone,
    RestMesh,
    RestObject,
    RestState,
    Rig,
    SkinningLimit,
    TakeSamples,
)
from support.distance import distance_mm
from support.three import play, validate

BONE = ObjectOrBone("rig", "bone")
POINTS = np.array([(0, 0, 0), (1, 0, 0), (0, 0, 1)], np.float32)
TRIANGLE = MeshData(
    positions=POINTS,
    normals=np.tile(np.array([0, -1, 0], np.float32), (3, 1)),
    corner_vertices=np.arange(3),
    corner_creases=np.full(3, -1),
    triangles=np.array([[0, 1, 2]]),
    triangle_materials=np.array([-1]),
    uvs=(),
    colors={},
    topology=b"",
)
BODY = RestMesh("body", None, TRIANGLE, "rig", Influences(np.arange(3), np.zeros(3, int), np.ones(3)))


def raised(frames):
    """The bone goes up by a tenth of a metre on each frame after the first."""
    frames = np.array(frames, float)
    still = np.tile(np.eye(4), (len(frames), 1, 1))
    bone = still.copy()
    bone[:, 2, 3] = (frames - 1) / 10
    return TakeSamples(frames, np.zeros(len(frames), bool), {"rig": still, "body": still}, {BONE: bone})


class Reader:
    """Plays the take `rise`, in which the top vertex also goes sideways by `bulge` a frame."""

    def __init__(self, bulge):
        self.bulge, self.played = bulge, []

    def motion(self, clip):
        self.played.append(clip)
        return raised(range(1, 12))

    def mesh_frames(self, clip, meshes, frames, *, normals=False):
        step = np.array([(0, 0, 0.1), (0, 0, 0.1), (self.bulge, 0, 0.1)], np.float32)
        return nullcontext([{"body": MeshFrame(np.eye(4), POINTS + (n - 1) * step, TRIANGLE.normals)} for n in frames])

    def unskinned(self, mesh):
        return nullcontext(False)

    def release(self, clip):
        pass

    def still_problems(self, clip):
        return []

    def has_dependency_cycle(self):
        return False


def sampled(body):
    rig = Rig(("bone",), (-1,), (True,), np.eye(4)[None], np.ones(1))
    objects = {"rig": RestObject(np.eye(4)), "body": RestObject(np.eye(4), ObjectOrBone("rig"))}
    rest = RestState("rig", objects, {"rig": rig}, {"body": body}, standing=np.zeros(3), fps=10)
    return SampledAsset("rig", rest, {BONE: ObjectOrBone("rig")}, raised([1]), 0.001, {"rise": TakeInfo("rise", 1, 11)})


def export(asset, reader, path):
    plan = make_plan(asset, reader, Settings(), ["rise"], CachedTraits())
    builder = plain_builder(plan, Settings())
    names = FileNames()
    index = draft_index(plan, "", names)
    with ActorFolder(path) as folder:
        write_models(folder, {index.model: builder.model(is_actor=True)}, index.name, names, shares_textures=False)
        unfitted = FittedClip(reader.motion("rise"))
        entry, record = ClipExporter(builder, reader, index, folder).export("rise", unfitted, lambda _: None)
        folder.commit("rig.kit.json", replace(index, clips={"rise": entry}))
    validate(path)
    return entry, record


@pytest.mark.parametrize(("bulge", "mode"), [(0, "bones"), (0.05, "frames")])
def test_plain_data_is_planned_baked_and_checked(tmp_path, bulge, mode):
    body = replace(BODY, extra_deformer=Cause(Deformer.MODIFIER, "Wave"))
    entry, _ = export(sampled(body), Reader(bulge), tmp_path)
    assert (entry.mode, entry.duration) == (mode, 1)
    (halfway,) = play(tmp_path, "rise", [0.5])
    assert distance_mm(halfway.vertices, [(0, 0.5, 0), (1, 0.5, 0), (5 * bulge, 1.5, 0)]) < 0.01


def test_the_check_finds_what_the_plan_was_not_told_of(tmp_path):
    body = replace(BODY, skinning_limits=(Cause(SkinningLimit.PRESERVE_VOLUME),))
    entry, record = export(sampled(body), Reader(0.05), tmp_path)
    assert entry.error_mm == pytest.approx(500)
    assert [(error.mesh, error.frame, error.cause) for error in record.misses] == [("body", 11, "Preserve Volume")]


def test_a_take_with_cached_traits_is_not_played():
    asset, reader = sampled(replace(BODY, extra_deformer=Cause(Deformer.PARENT))), Reader(0.05)
    first = make_plan(asset, Reader(0.05), Settings(), ["rise"], CachedTraits())
    cached = CachedTraits(first.traits.by_clip, nodes_digest=first.nodes_digest)
    assert make_plan(asset, reader, Settings(), ["rise"], cached).why == "'body' is deformed by its parent"
    assert reader.played == []


def test_a_remedy_goes_by_the_kind_of_cause_and_not_by_its_words():
    body = replace(BODY, skinning_limits=(Cause(SkinningLimit.BENDY_BONES, "after the armature"),))
    remedy = "Export with frames mode, or in Blender give those bones one segment."
    assert diagnose(Evidence(mesh=body), lambda: False, ENGINES["gltf"])[:2] == (
        "bendy bones (after the armature)",
        remedy,
    )


def test_stored_traits_keep_colons_and_pass_over_unknown_kinds():
    facts = ("glows:lamp", "off:a:b:hand", "scaled:bone:rig:arm")
    record = BuildRecord(facts=facts, clips={"walk": ClipBuildRecord(traits=facts[::2])})
    assert record.traits_of("walk") == {Trait(TraitKind.SCALED, "bone:rig:arm")}
    assert sorted(map(str, record.traits())) == list(facts[1:])


def test_these_steps_import_without_blender():
    exporter = Path(kitbake.__file__).with_name("exporter")
    packages = ("skeleton", "mesh", "optimize", "plan", "bake", "check", "output")
    modules = [f"{name}.{path.stem}" for name in packages for path in (exporter / name).glob("[a-z]*.py")]
    assert "plan.plan" in modules
    imports = ", ".join(f"kitbake.exporter.{module}" for module in (*modules, "export_clip"))
    script = f"import sys; sys.modules['bpy'] = sys.modules['mathutils'] = None; import {imports}"
    done = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert (done.returncode, done.stderr) == (0, "")
