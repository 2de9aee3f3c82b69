import atexit
import os
import sys
from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings

ROOT = Path(__file__).resolve().parent.parent

# The tests start hundreds of Pythons. Without bytecode each would spend a second on compiling.
if os.environ.pop("PYTHONDONTWRITEBYTECODE", None):
    os.environ.setdefault("PYTHONPYCACHEPREFIX", str(ROOT / ".pytest_cache" / "bytecode"))

settings.register_profile(
    "kitbake",
    derandomize=True,
    database=None,
    deadline=None,
    max_examples=50,
    suppress_health_check=[HealthCheck.too_slow],
)
settings.load_profile("kitbake")


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport():
    return refuse_skip((yield))


@pytest.hookimpl(wrapper=True)
def pytest_make_collect_report():
    return refuse_skip((yield))


def refuse_skip(report):
    """With KITBAKE_NO_SKIPS, a test may skip only for what cannot be installed, which its reason starts with."""
    if report.skipped and os.environ.get("KITBAKE_NO_SKIPS") and not hasattr(report, "wasxfail"):
        reason = report.longrepr[2].removeprefix("Skipped: ")
        if not reason.startswith(("this Blender ", "this system ")):
            report.outcome, report.longrepr = "failed", f"KITBAKE_NO_SKIPS is set, and it would be skipped: {reason}"
    return report


def pytest_sessionfinish(session):
    # As the interpreter shuts down, bpy 4.2 crashes and 4.5 hangs. Leave just before that, in xdist's workers too.
    def leave():
        sys.stdout.flush()
        sys.stderr.flush()
        os._exit(int(session.exitstatus))

    if "bpy" in sys.modules:
        atexit.register(leave)


@pytest.fixture
def empty_scene():
    """Blender with an empty file open, at 30 frames a second. Gives the scene."""
    from support.scenes import reset

    return reset()


@pytest.fixture
def addon(empty_scene):
    import kitbake

    kitbake.register()
    yield
    kitbake.unregister()


@pytest.fixture(scope="session")
def real_files():
    """The folder of other people's .blend files, which cannot be part of the repository."""
    folder = Path(os.environ.get("KITBAKE_REAL_FILES", ROOT.parent / "shared" / "real-files"))
    if not folder.is_dir():
        pytest.skip("set KITBAKE_REAL_FILES to a folder of real files")
    return folder


@pytest.fixture(scope="session")
def elf_blend(tmp_path_factory):
    """The example elf as a .blend file. Like the two fixtures below, it replaces the open file on first use."""
    import elf
    from support.scenes import save

    elf.build()
    return save(tmp_path_factory.mktemp("elf") / "elven.blend")


@pytest.fixture(scope="session")
def elf_export(elf_blend):
    """The elf's actor folder, exported with default settings. Shared: copy it before you change it."""
    from support.exports import export_file

    return export_file(elf_blend, elf_blend.parent / "auto") / "elven"


@pytest.fixture(scope="session")
def elf_frames_export(elf_blend):
    """The same in `frames` mode."""
    from support.exports import export_file

    return export_file(elf_blend, elf_blend.parent / "frames", mode="frames") / "elven"


@pytest.fixture(scope="session", params=["elf", "modular", "copies", "KnightCharacter", "Clara"])
def subject(request, tmp_path_factory):
    """Each of the actors that the engines are tested on: see support/engine_subjects.py."""
    from support import engine_subjects

    if request.param == "elf":
        return engine_subjects.elf_subject(request.getfixturevalue("elf_blend"))
    if request.param == "modular":
        return engine_subjects.modular_subject(tmp_path_factory.mktemp("modular"))
    if request.param == "copies":
        return engine_subjects.copies_subject(tmp_path_factory.mktemp("copies"))
    return engine_subjects.real_subject(request.getfixturevalue("real_files"), request.param)
