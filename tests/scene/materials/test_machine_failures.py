"""A failure of the machine is an error that leaves the last export as it is, and the next one starts afresh."""

import contextlib
import os
import signal
import sys
import tempfile
from pathlib import Path

import bpy
import pytest

from kitbake.core.problem import KitbakeError
from kitbake.exporter.pipeline import export
from kitbake.exporter.settings import Settings
from kitbake.scene.blender.blend_file import open_blend
from support.exports import contents, export_scene
from support.gltf_files import document_of
from support.images import add_painted_box
from support.scenes import save
from support.snapshot import changes, snapshot
from support.teams import add_hero, link_rig

pytestmark = pytest.mark.usefixtures("empty_scene")
on_linux = pytest.mark.skipif(sys.platform != "linux", reason="this system has other limits and permissions")
NOBODY = 65534


@contextlib.contextmanager
def files_limited_to(size):
    import resource

    limit = resource.RLIMIT_FSIZE
    before = resource.getrlimit(limit)
    handler = signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
    resource.setrlimit(limit, (size, before[1]))
    try:
        yield
    finally:
        resource.setrlimit(limit, before)
        signal.signal(signal.SIGXFSZ, handler)


@contextlib.contextmanager
def unreadable(file):
    """Root may read anything, so it is another user meanwhile."""
    is_root = os.geteuid() == 0
    for path in (file.parent, *file.parent.rglob("*")):
        path.chmod(0o777)
    file.chmod(0)
    if is_root:
        os.seteuid(NOBODY)
    try:
        yield
    finally:
        if is_root:
            os.seteuid(0)
        file.chmod(0o644)


@pytest.fixture
def folder():
    """A folder that another user can reach, unlike `tmp_path`."""
    with tempfile.TemporaryDirectory() as name:
        yield Path(name)


def assert_fails_and_recovers(out, failure, code):
    export_scene(out)
    files = contents(out)
    bpy.data.objects["box"].data.vertices[0].co.x -= 1
    scene = snapshot()
    with failure:
        (problem,) = export(out, Settings()).problems
    assert (problem.code, problem.severity) == (code, "error")
    assert contents(out) == files and changes(scene) == {}
    assert export_scene(out).problems == ()
    assert contents(out) != files and len(document_of(out / "box/box.glb")["images"]) == 1
    return problem


@on_linux
@pytest.mark.parametrize("name", ["converted.tga", "converted.webp"])
@pytest.mark.parametrize(
    "size", [28, 128]
)  # A small file is written only as it is closed, which Blender does not check.
def test_no_room_for_temporary_files(tmp_path, name, size):
    add_painted_box(tmp_path / name, size)
    problem = assert_fails_and_recovers(tmp_path / "out", files_limited_to(2500), "cannot-write")
    assert problem.subject == tempfile.gettempdir()


@on_linux
@pytest.mark.parametrize("is_cacheable", [True, False])
def test_an_image_that_may_not_be_read(folder, is_cacheable):
    image = add_painted_box(folder / "paint.png")
    if not is_cacheable:
        bpy.data.objects["box"].modifiers.new("Smooth", "CORRECTIVE_SMOOTH").rest_source = "BIND"

    @contextlib.contextmanager
    def failure():
        image.reload()
        with unreadable(folder / "paint.png"):
            yield

    assert_fails_and_recovers(folder / "out", failure(), "cannot-read")


@on_linux
def test_a_library_that_may_not_be_read(folder):
    add_hero()
    link_rig(save(folder / "hero.blend"), folder / "moves.blend")
    save(folder / "moves.blend")
    with unreadable(folder / "hero.blend"), pytest.raises(KitbakeError, match=r"hero\.blend.*Permission denied"):
        open_blend(folder / "moves.blend")


def through_curves():
    tree = bpy.data.materials["paint"].node_tree
    (link,) = tree.nodes["Image Texture"].outputs[0].links
    curves, target = tree.nodes.new("ShaderNodeRGBCurve"), link.to_socket
    tree.links.new(link.from_socket, curves.inputs["Color"])
    tree.links.new(curves.outputs[0], target)


def test_an_image_that_cycles_cannot_load_again(tmp_path):
    file = tmp_path / "paint.tga"
    image = add_painted_box(file)
    through_curves()

    @contextlib.contextmanager
    def failure():
        assert image.size[0]
        file.rename(tmp_path / "away")
        yield
        (tmp_path / "away").rename(file)

    assert_fails_and_recovers(tmp_path / "out", failure(), "cannot-read")


def test_a_file_that_is_no_image_stays_a_warning(tmp_path):
    image = add_painted_box(tmp_path / "paint.png")
    (tmp_path / "paint.png").write_text("version https://git-lfs.github.com/spec/v1")
    image.reload()
    assert [problem.code for problem in export_scene(tmp_path / "out").problems] == ["missing-image"]


@pytest.mark.windows
@pytest.mark.skipif(sys.platform != "win32", reason="this system deletes a file that is open")
@pytest.mark.parametrize("name", ["converted.tga", "converted.webp"])
def test_temporary_files_that_a_virus_scanner_holds(tmp_path, monkeypatch, name):
    add_painted_box(tmp_path / name)
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    cleanup = tempfile.TemporaryDirectory.cleanup
    with contextlib.ExitStack() as held:

        def scan_first(directory):
            for file in filter(Path.is_file, Path(directory.name).iterdir()):
                held.enter_context(file.open("rb"))
            cleanup(directory)

        monkeypatch.setattr(tempfile.TemporaryDirectory, "cleanup", scan_first)
        assert export_scene(tmp_path / "out").problems == ()
    assert len(document_of(tmp_path / "out/box/box.glb")["images"]) == 1
