"""Reads what programs can use of Kitbake, and compares that with a record of it.

A surface maps a name to its facts, as plain JSON. It holds no annotation, and no name of a private module or type.
"""

import argparse
import contextlib
import dataclasses
import importlib
import inspect
import io
import re
import tomllib
from pathlib import Path
from unittest import mock

import bpy

import kitbake
from kitbake import runtime
from kitbake.cli import main

ROOT = Path(kitbake.__file__).parent
MODULES = ("kitbake", "kitbake.cli", "kitbake.formats", "kitbake.runtime")


def read_surface(stored):
    """Return today's surface. `stored` holds a release's files, and the add-on has to be registered."""
    bpy.ops.wm.read_homefile(use_empty=True)  # With a saved file open, the commands need no FILE.
    parts = (_modules(), _handed_out(stored), _command([]), _exit_statuses(stored / "out/rig"), _project(), _blender())
    return {name: facts for part in parts for name, facts in part}


def breaks(recorded, today):
    """Return a line for each fact of `recorded` that no longer holds. What was only added is no break."""
    found = []
    for name, facts in recorded.items():
        if name not in today:
            found.append(f"{name} is gone")
            continue
        for kind, value in facts.items():
            if not _holds(kind, value, today[name].get(kind)):
                found.append(f"{name}: {kind} was {value}, and is {today[name].get(kind)}")
        if needed := set(today[name].get("required", ())) - set(facts.get("required", ())):
            found.append(f"{name} now requires {sorted(needed)}")
    return found


def _holds(kind, recorded, today):
    if kind == "required":
        return True  # Needing less is no break, and `breaks` looks for more.
    if kind == "positional":
        return (today or [])[: len(recorded)] == recorded
    if isinstance(recorded, list):
        return set(recorded) <= set(today or ())
    if isinstance(recorded, dict):
        return recorded.items() <= (today or {}).items()
    return recorded == today


def _facts(**facts):
    return {kind: value for kind, value in facts.items() if value not in (None, [], {})}


def _modules():
    for module in map(importlib.import_module, MODULES):
        yield module.__name__, {"names": sorted(module.__all__)}
        for name in module.__all__:
            value, path = getattr(module, name), f"{module.__name__}.{name}"
            # Only `load` makes an actor, and a protocol is never called.
            if callable(value) and name not in ("Actor", "Modifier"):
                yield f"{path}()", _parameters(value)
            if inspect.isclass(value):
                yield from _members(path, value)


def _parameters(function):
    parameters = [each for each in inspect.signature(function).parameters.values() if each.name != "self"]
    marks = {inspect.Parameter.POSITIONAL_ONLY: "/", inspect.Parameter.VAR_POSITIONAL: "*"}
    by_position = [each for each in parameters if each.kind < each.KEYWORD_ONLY]
    named = [each for each in parameters if each.kind not in (each.VAR_POSITIONAL, each.VAR_KEYWORD)]
    return _facts(
        positional=[marks.get(each.kind, "") + each.name for each in by_position],
        keywords=[each.name for each in parameters if each not in by_position],
        required=[each.name for each in named if each.default is each.empty],
        defaults={each.name: repr(each.default) for each in named if each.default is not each.empty},
    )


def _members(path, value):
    """Yield the public attributes and methods of a class, or of an instance and its class."""
    kind = value if inspect.isclass(value) else type(value)
    fields = [field.name for field in dataclasses.fields(kind)] if dataclasses.is_dataclass(kind) else []
    names = sorted(name for name in {*dir(value), *fields} if not name.startswith("_"))
    members = {name: getattr(kind, name, None) for name in names}
    methods = [name for name in names if inspect.isfunction(members[name]) or inspect.ismethod(members[name])]
    writable = [name for name in names if hasattr(members[name], "__set__") and getattr(members[name], "fset", True)]
    # What Python's own base classes bring differs between its versions.
    attributes = [name for name in names if name not in methods and not hasattr(Exception, name)]
    yield path, _facts(attributes=attributes, writable=[name for name in writable if name in attributes])
    for name in methods:
        if members[name].__module__.startswith("kitbake"):
            yield f"{path}.{name}()", _parameters(members[name])


def _handed_out(stored):
    """Yield the members of real values, each named by the way that a program gets it."""
    actor = runtime.Actor.load(stored / "out/rig")
    actor.use_graph(stored / "rig.graph.xml")
    model, joints = actor.model(), ("lower", "upper", "top")
    error = runtime.KitbakeError("code", "subject", "cause", "remedy")
    values = {
        "actor.skeleton": actor.skeleton,
        "actor.items[]": actor.items["sword"],
        "actor.clips[]": actor.clips["bend"],
        "actor.clips[].events[]": actor.clips["bend"].events[0],
        "actor.clips[].root_motion": actor.clips["walk"].root_motion,
        "actor.model()": model,
        "actor.model().meshes[]": model.meshes[0],
        "actor.model().meshes[].primitives[]": model.meshes[0].primitives[0],
        "actor.model().skins[]": model.skins[0],
        "actor.model().textures[]": model.textures[0],
        "actor.model().clips[]": model.clips[0],
        "actor.model().clips[].tracks[]": model.clips[0].tracks[0],
        "actor.graph": actor.graph,
        "actor.graph.parameters[]": actor.graph.parameters["speed"],
        "actor.graph.states[tree]": actor.graph.states["move"],
        "actor.graph.states[split]": actor.graph.states["greet"],
        "actor.graph.transitions[][]": actor.graph.transitions["rest"][0],
        "actor.graph.transitions[][].conditions[]": actor.graph.transitions["rest"][0].conditions[0],
        "error.problem": error.problem,
    }
    for path, value in values.items():
        yield from _members(path, value)
    # These have attributes that only an instance shows.
    instances = {
        "actor": actor,
        "error": error,
        "crowd": runtime.Crowd([actor]),
        "tree": runtime.BlendTree({"bend": runtime.ClipNode("bend")}, output="bend"),
        "feet": runtime.FootPlacement(actor, lambda *_: None, [joints]),
    }
    for path, value in instances.items():
        yield path, {"attributes": [name for name in dir(value) if not name.startswith("_")]}


def _command(words):
    """Yield a command, its arguments and the commands below it, from the parser that answers its `--help`."""
    with mock.patch.object(argparse.ArgumentParser, "print_help", autospec=True) as print_help:
        main([*words, "--help"])
    path, actions = " ".join(["kitbake", *words]), print_help.call_args.args[0]._actions
    positional = [action for action in actions if not action.option_strings]
    names = {action: action.option_strings or [f"argument {positional.index(action) + 1}"] for action in actions}
    required = [names[action][-1] for action in actions if action.required and action.nargs != "*"]
    yield f"$ {path}", _facts(required=required)
    for action in actions:
        facts = _facts(
            nargs=str(1 if action.nargs is None else action.nargs),
            default=None if action.default is argparse.SUPPRESS else repr(action.default),
            choices=list(action.choices or ()),
            repeats=isinstance(action, argparse._AppendAction) or None,
        )
        yield from ((f"$ {path} {name}", facts) for name in names[action] if name not in ("-h", "--help"))
        if action.nargs == argparse.PARSER:
            for name in action.choices:
                yield from _command([*words, name])


class _InterruptedOutput(io.StringIO):
    def write(self, text):
        raise KeyboardInterrupt


def _exit_statuses(folder):
    cases = {
        "done": (["inspect", str(folder)], io.StringIO()),
        "failed": (["inspect", str(folder / "missing.glb")], io.StringIO()),
        "bad usage": (["inspect"], io.StringIO()),
        "bad option": (["export", "a.blend", "-o", str(folder), "--add", "--replace"], io.StringIO()),
        "interrupted": (["inspect", str(folder)], _InterruptedOutput()),
    }
    statuses = {}
    for case, (words, output) in cases.items():
        with contextlib.redirect_stdout(output), contextlib.redirect_stderr(io.StringIO()):
            statuses[case] = main(words)
    yield "exit statuses", statuses


def _project():
    project = tomllib.loads((ROOT / "pyproject.toml").read_text(encoding="utf-8"))["project"]
    yield "pip", {"extras": sorted(project["optional-dependencies"]), "scripts": sorted(project["scripts"])}
    # The tests of the manual hold its tables of codes equal to the codes in the source.
    for page in sorted((ROOT / "docs").rglob("*.md")):
        for table in re.findall(r"^\| Code \|.*\n((?:\|.*\n?)+)", page.read_text(encoding="utf-8"), re.MULTILINE):
            yield from ((f"problem {code}", {}) for code in re.findall(r"^\| `([^`]+)`", table, re.MULTILINE))


def _blender():
    for group in dir(bpy.ops):
        for name in dir(getattr(bpy.ops, group)):
            if "kitbake" in (path := f"bpy.ops.{group}.{name}"):
                yield path, {}
                yield from _properties(path, getattr(getattr(bpy.ops, group), name).get_rna_type(), is_stored=False)
    yield from _properties("Scene.kitbake", bpy.context.scene.kitbake.bl_rna, is_stored=True)


def _properties(path, owner, *, is_stored):
    for each in owner.properties:
        if each.identifier != "rna_type":
            # A file holds an enum's number, and a script its name.
            numbers = {item.identifier: item.value for item in getattr(each, "enum_items", ())}
            items = numbers if is_stored else list(numbers)
            default = repr(getattr(each, "default", None))
            yield f"{path}.{each.identifier}", _facts(type=each.type, default=default, items=items)
