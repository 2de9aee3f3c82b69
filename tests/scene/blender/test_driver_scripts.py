"""What is said of a Python driver agrees with what Blender evaluates with scripts on and off."""

import bpy
import pytest

from kitbake.scene.choices import Choices
from kitbake.scene.diagnostics.rig_warnings import driver_problems
from kitbake.scene.discovery.find_assets import find_library
from kitbake.scene.edit.save_copy import runs_scripts
from kitbake.scene.fingerprint.fingerprint import asset_fingerprint
from support.rigs import drive
from support.scenes import add_box, add_object, save

# Each is above 0 when it runs. `e` is a variable and `xyz` an array. With `hypot` no expression is simple.
ARITHMETIC = [
    "abs(frame) + e",
    "hypot(frame, e)",
    "abs(hypot(frame, e))",
    "len([frame, e])",
    "any([frame]) + all([frame])",
    "smoothstep(0, 2, hypot(frame, 0)) + clamp(e) + lerp(1, 2, e)",
    "hypot(frame, 1) or 2",
    "0 < hypot(frame, 1) < 9",
    "[1, 2, 3][:2][int(e)]",
    "max(*xyz, 1)",
    "frame % 2 + frame ** 2",
]
OTHERS = [
    "sum(n for n in (frame, 1))",
    "(lambda: bpy.app.version[0])()",
    "1 + xyz.x",
    "self['size'] * 2",
    "len(bpy.data.objects)",
    "len(__name__)",
]


@pytest.fixture(autouse=True)
def distrust_afterwards(empty_scene, tmp_path):
    blank = save(tmp_path / "blank.blend")
    yield
    bpy.ops.wm.open_mainfile(filepath=str(blank), use_scripts=False)


def save_driven(folder, expression):
    box = add_box("box")
    box["size"] = 2.0
    driver = drive(box, "location", expression, index=0)
    driver.use_self = True
    for name, path in (("e", "location.y"), ("xyz", "location")):
        if name in expression:
            variable = driver.variables.new()
            variable.name, variable.targets[0].id, variable.targets[0].data_path = name, add_object(name), path
    return save(folder / "driven.blend")


def reopen(path, *, scripts):
    """Return what the driver gives."""
    bpy.ops.wm.open_mainfile(filepath=str(path), use_scripts=scripts)
    return driven_value()


def driven_value():
    box = bpy.data.objects["box"]
    box.update_tag()
    bpy.context.scene.frame_set(1)
    return box.evaluated_get(bpy.context.evaluated_depsgraph_get()).location.x


def box_asset():
    return next(asset for asset in find_library(Choices()).assets if asset.name == "box")


@pytest.fixture
def driven(tmp_path, request):
    """The file, which is left open with scripts on, and whether its driver runs without them."""
    path = save_driven(tmp_path, request.param)
    runs = reopen(path, scripts=False) > 0
    assert reopen(path, scripts=True) > 0
    return path, runs


@pytest.mark.parametrize("driven", ARITHMETIC + OTHERS, indirect=True)
def test_the_warning_names_just_the_drivers_that_blender_refuses(driven):
    path, runs = driven
    reopen(path, scripts=False)
    drive(add_object("other"), "location", "bpy.app.version[0]", index=0)  # Blender notes that it has refused one.
    driven_value()
    assert bpy.app.autoexec_fail
    codes = [problem.code for problem in driver_problems(box_asset(), [bpy.data.objects["box"]])]
    assert codes == ([] if runs else ["driver-needs-scripts"])


@pytest.mark.parametrize("driven", ARITHMETIC + OTHERS, indirect=True)
def test_the_copy_runs_scripts_only_if_it_needs_them_and_the_window_does(driven):
    path, runs = driven
    assert runs_scripts() == (not runs)
    reopen(path, scripts=False)
    assert not runs_scripts()


@pytest.mark.parametrize("driven", ["hypot(frame, e)", "len(bpy.data.objects)"], indirect=True)
def test_a_blender_that_cannot_be_asked_is_taken_to_run_only_arithmetic(driven, monkeypatch):
    _, runs = driven
    monkeypatch.delattr("_bpy._driver_secure_code_test")
    assert runs_scripts() == (not runs)


def test_the_copy_runs_no_scripts_for_a_driver_that_an_untrusted_window_has_not_met_yet(tmp_path):
    reopen(save_driven(tmp_path, "frame"), scripts=False)
    drive(bpy.data.objects.new("in no scene", None), "location", "abs(hypot(frame, 1))", index=0)
    assert not bpy.app.autoexec_fail
    assert not runs_scripts()


@pytest.mark.parametrize("expression", ARITHMETIC + OTHERS[1:])
def test_only_arithmetic_has_a_fingerprint(tmp_path, expression):
    reopen(save_driven(tmp_path, expression), scripts=True)
    assert (asset_fingerprint(box_asset()) is not None) == (expression in ARITHMETIC)


@pytest.mark.parametrize(
    ("expression", "name", "value"),
    [("lerp(1, 2, hypot(e, 0))", "lerp", lambda *_: 7), ("hypot(tau, 0)", "tau", 7), ("hypot(own, 0)", "own", 7)],
)
def test_a_name_that_a_script_supplies_needs_scripts_and_has_no_fingerprint(tmp_path, expression, name, value):
    path = save_driven(tmp_path, expression)
    reopen(path, scripts=True)
    bpy.app.driver_namespace[name] = value
    driver = bpy.data.objects["box"].animation_data.drivers[0].driver
    driver.expression = expression
    assert driven_value() == 7
    assert runs_scripts()
    assert asset_fingerprint(box_asset()) is None
    assert reopen(path, scripts=False) != 7
