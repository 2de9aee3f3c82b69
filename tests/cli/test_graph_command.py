"""`kitbake graph`."""

import shutil
from xml.etree import ElementTree

import pytest
import xmlschema

from kitbake.cli import main
from kitbake.runtime import Actor
from support.graphs import EVERYTHING, clip, graph_text, leaving, state, to
from support.puppet import build

pytestmark = pytest.mark.once
needs_graphviz = pytest.mark.skipif(not shutil.which("dot"), reason="install Graphviz")


@pytest.fixture
def graph(tmp_path, monkeypatch, capsys):
    """Runs the command beside the actor `puppet` and the graph `all.xml`. Gives status, stdout and stderr."""
    monkeypatch.chdir(tmp_path)
    build(tmp_path / "puppet")
    (tmp_path / "all.xml").write_text(EVERYTHING, encoding="utf-8")
    return lambda words: (main(["graph", *words.split()]), *capsys.readouterr())


def labels(picture, kind):
    groups = (group for group in ElementTree.parse(picture).iterfind(".//{*}g") if group.get("class") == kind)
    return sorted([text.text for text in group.iterfind(".//{*}text")] for group in groups)


def test_check_counts_what_is_there(graph):
    assert graph("check all.xml --actor puppet") == (0, "all.xml: 4 states, 5 transitions, no problems.\n", "")


def test_check_lists_every_file_and_fails_on_an_error(graph, tmp_path):
    (tmp_path / "typo.xml").write_text(graph_text("\n" + state("idle", clip("wlak")) + "\n" + state("run")))
    assert graph("check typo.xml")[0] == 0
    assert graph("check typo.xml --strict")[0] == 1
    status, out, err = graph("check typo.xml absent.xml all.xml --actor puppet")
    assert status == 1
    assert out.splitlines()[:2] == ["typo.xml: 1 error, 1 warning.", "absent.xml: 1 error."]
    first, second, third = err.splitlines()
    assert first == "typo.xml:2: error: wlak: The actor has no such clip. Did you mean 'walk'? [graph-unknown-name]"
    assert second.startswith("typo.xml:3: warning: run: No transitions lead")
    assert third.startswith("absent.xml: error")


@needs_graphviz
def test_draw_labels_each_arrow(graph, tmp_path):
    assert graph("draw all.xml") == (0, "Wrote all.svg\n", "")
    assert labels(tmp_path / "all.svg", "edge") == [
        ["after 1 s", "blend 0.2 s"],
        ["forward", "blend 0.2 s"],
        ["go", "blend 0.1 s"],
        ["side > 0.5", "side <= 9", "speed >= 1", "speed < 3", "speed = 2", "blend 0 s"],
        ["strike", "blend 0.1 s"],
    ]
    assert [lines[0] for lines in labels(tmp_path / "all.svg", "node")] == [
        "any state",
        "attack",
        "idle",
        "move",
        "élan",
    ]
    assert graph("draw all.xml -o new/all.PNG")[0] == 0
    assert (tmp_path / "new" / "all.PNG").read_bytes().startswith(b"\x89PNG")


@needs_graphviz
@pytest.mark.parametrize("name", ['a"];b->c;"', "\\N\\", "<b>x</b>", "&lt;&", "node", "a:n", "走る"])
def test_names_stay_text_in_the_picture(graph, tmp_path, name):
    written = name.replace("&", "&amp;").replace("<", "&lt;").replace('"', "&quot;")
    text = graph_text(state(written) + leaving(written, to(written, written)), written)
    (tmp_path / "odd.xml").write_text(text, encoding="utf-8")
    assert graph("draw odd.xml")[0] == 0
    assert labels(tmp_path / "odd.svg", "node") == [[name, f"({name})"]]
    assert labels(tmp_path / "odd.svg", "edge") == [[name, "blend 0 s"]]


def test_without_graphviz_draw_writes_dot_text(graph, tmp_path, monkeypatch):
    monkeypatch.setenv("PATH", str(tmp_path))
    status, out, err = graph("draw all.xml -o all.png")
    assert (status, out, "Install Graphviz" in err) == (0, "Wrote all.dot\n", True)
    assert '"idle" -> "move" [label="go\\nblend 0.1 s"]' in (tmp_path / "all.dot").read_text(encoding="utf-8")


@pytest.mark.parametrize(
    ("words", "status", "message"),
    [
        ("draw all.xml -o all.xml", 2, ".svg, .png"),
        ("draw puppet/puppet.kit.json", 1, "puppet.kit.json:1: error"),
        ("draw puppet", 1, "cannot be read"),
        ("check all.xml --actor absent", 1, "does not exist"),
        ("init .", 1, "one of its actor folders: puppet"),
        ("init puppet/sword.glb", 1, "no clips"),
        ("init puppet -o all.xml", 1, "--force"),
        ("init puppet -o puppet/walk.glb --force", 1, "one of the inputs"),
        ("", 2, "usage"),
    ],
)
def test_bad_input_is_named_and_nothing_is_written(graph, tmp_path, words, status, message):
    def files():
        return {path: path.read_bytes() for path in tmp_path.rglob("*") if path.is_file()}

    before, (got, _, err) = files(), graph(words)
    assert (got, message in err, files()) == (status, True, before), err


def test_init_writes_a_graph_that_is_valid_and_plays(graph, tmp_path):
    index = tmp_path / "puppet" / "puppet.kit.json"
    index.write_text(index.read_text().replace('"bend":', '"<a & \\"b\\">":').replace('"twist":', '"*":'))
    assert graph("init puppet")[0] == 0
    assert graph("check puppet/puppet.graph.xml --actor puppet --strict")[0] == 0
    xmlschema.validate(tmp_path / "puppet" / "puppet.graph.xml", tmp_path / "puppet" / "graph.xsd")
    assert graph("schema")[1] == (tmp_path / "puppet" / "graph.xsd").read_text(encoding="utf-8")
    actor = Actor.load("puppet")
    actor.use_graph("puppet.graph.xml")
    assert (actor.state, len(actor.graph.states)) == ("idle", len(actor.clips))
    for action, later in (("walk", "walk"), ("strike", "idle"), ('<a & "b">', "idle")):
        assert (actor.trigger(action), actor.state) == (True, action)
        actor.update(1.5)
        assert actor.state == later
