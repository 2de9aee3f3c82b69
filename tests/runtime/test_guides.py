"""The examples of docs/runtime.md and docs/graphs.md, run on the exported elf."""

import re
import shutil

import pytest
import xmlschema

from kitbake import runtime
from kitbake.cli import main
from kitbake.formats.graph.model import SCHEMA
from support.graphs import ROOT, code_blocks

pytestmark = pytest.mark.once


@pytest.fixture
def project(elf_export, tmp_path, monkeypatch):
    shutil.copytree(elf_export, tmp_path / "out" / "elven")
    (tmp_path / "elven.graph.xml").write_text(code_blocks("graphs.md", "xml")[0])
    monkeypatch.chdir(tmp_path)
    return tmp_path


@pytest.mark.parametrize("page", ["runtime.md", "graphs.md"])
def test_the_examples_give_the_values_shown(project, page):
    code = "".join(code_blocks(page, "python"))
    seen = []
    exec(re.sub(r"(?m)^(\S.*?) +# -> (.*)$", r"seen.append(((\1), \2))", code), {"seen": seen})
    assert len(seen) == code.count("# ->") > 5
    assert [got for got, _ in seen] == [shown for _, shown in seen]


def test_the_graphs_and_commands_work(project):
    for text in code_blocks("graphs.md", "xml"):
        xmlschema.validate(text, SCHEMA)
        (project / "shown.xml").write_text(text)
        assert main(["graph", "check", "shown.xml", "--actor", "out/elven", "--strict"]) == 0
    commands = re.findall(r"(?m)^\| `kitbake (graph .*?)`", (ROOT / "docs" / "graphs.md").read_text(encoding="utf-8"))
    assert [main(command.split()) for command in commands] == [0] * 5


def test_every_public_name_is_documented():
    text = "".join((ROOT / "docs" / f"{page}.md").read_text(encoding="utf-8") for page in ("runtime", "graphs", "ik"))
    names = [*runtime.__all__, *(name for name in dir(runtime.Actor) if not name.startswith("_"))]
    assert [name for name in names if not re.search(rf"\b{name}\b", text)] == []
