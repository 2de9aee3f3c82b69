"""Graph files: what they mean, what is said about bad ones, and that the schema agrees."""

import codecs
import itertools
import random
import unicodedata
from copy import deepcopy
from xml.etree import ElementTree

import pytest
import xmlschema

from kitbake.core.blend_nodes import Additive, Below, Blend1D, Blend2D, ClipNode, Lerp, Masked
from kitbake.formats.graph.grammar import RULES
from kitbake.formats.graph.model import SCHEMA, Condition, Parameter, Split, Transition
from kitbake.formats.graph.read import ActorNames, read_graph
from kitbake.formats.index import ClipEntry
from support.graphs import EVERYTHING, ROOT, clip, element, graph_text, leaving, split, state, to

pytestmark = pytest.mark.once

CLIPS = {name: ClipEntry("") for name in ("idle", "walk", "run", "march", "bend", "strike", "élan")}
ACTOR = ActorNames(CLIPS | {"melt": ClipEntry("", "frames")}, ["spine", "arm.R"])
IDLE = state("idle")


@pytest.fixture
def read(tmp_path):
    def read(content, actor=ACTOR):
        path = tmp_path / "graph.xml"
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return read_graph(path, actor)

    return read


@pytest.fixture(scope="module")
def schema():
    return xmlschema.XMLSchema(SCHEMA)


def line_of(problem):
    return int(problem.file.rpartition(":")[2])


def test_every_element_and_attribute_is_read(read):
    graph, problems = read(EVERYTHING)
    assert (problems, graph.initial_state, graph.actions) == ([], "idle", ("go", "forward", "strike"))
    assert graph.parameters == {"speed": Parameter(1, 0, 5), "side": Parameter(0, 0, 18)}
    assert [*graph.states["idle"].nodes.values()] == [ClipNode("idle", True, 0.5)]
    assert graph.states["move"].nodes["0"] == Blend1D("speed", {"0.0": 1, "0.1": 4})
    assert graph.states["move"].nodes["0.1"] == Lerp("0.1.0", "0.1.1", 0.25, sync=False)
    plane = graph.states["élan"].nodes
    assert plane["0"] == Blend2D("speed", "side", {"0.0": (0, 0), "0.1": (1, 0), "0.2": (0, 1)})
    assert plane["0.1"] == Additive("0.1.0", "0.1.1", "side", "idle")
    assert plane["0.2"] == Masked("0.2.0", "0.2.1", Below("arm.R"), 1)
    assert graph.states["attack"] == Split("spine", None, graph.states["attack"].upper)
    tests = [("side", "above", 0.5), ("side", "atMost", 9), ("speed", "atLeast", 1), ("speed", "below", 3)]
    conditions = (*(Condition(*test) for test in tests), Condition("speed", "equals", 2))
    assert graph.transitions == {
        "idle": (Transition("élan", conditions=conditions), Transition("move", 0.1, "go")),
        "attack": (Transition("idle", 0.2, default=True, after=1), Transition("idle", 0.2, "forward")),
        "*": (Transition("attack", 0.1, "strike"),),
    }


def declared(encoding):
    return f'<?xml version="1.0" encoding="{encoding}"?>\n{EVERYTHING}'


@pytest.mark.parametrize(
    "saved",
    [
        codecs.BOM_UTF8 + declared("UTF-8").encode(),
        codecs.BOM_UTF8 * 2 + EVERYTHING.encode(),
        declared("UTF-16").encode("utf-16"),
        declared("UTF-8").encode("utf-16"),
        declared("UTF-16").encode(),
        declared("UTF-16").encode("utf-16-be"),
        EVERYTHING.encode("utf-16-le"),
        EVERYTHING.encode("utf-32"),
        EVERYTHING.encode("cp1252"),
        declared("macintosh").encode("mac_roman"),
        declared("no-such").encode(),
        EVERYTHING.replace("\n", "\r\n"),
        EVERYTHING.replace("\n", "\r"),
        "\n\n  " + declared("UTF-8").replace("\n", " \n\n").replace("  ", "\t"),
        EVERYTHING.replace("  ", "\xa0 "),
        EVERYTHING.replace('"', "'").replace("=", " = "),
        EVERYTHING.replace("\n", "<!-- <state> é -->\n"),
        EVERYTHING.replace('"0.2"', '" +.2e0 "'),
        EVERYTHING.replace('toState="élan"', 'toState="&#233;lan"'),
        EVERYTHING.replace('toState="élan"', unicodedata.normalize("NFD", 'toState="élan"')),
    ],
    ids=itertools.count(),
)
def test_however_it_was_saved_it_means_the_same(read, saved):
    assert read(saved) == (read(EVERYTHING)[0], [])


@pytest.mark.parametrize("ending", ["\n", "\r\n", "\r"])
@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_every_problem_is_listed_with_its_line_and_the_nearest_name(read, ending, encoding):
    text = """<?xml version="1.0"?>
    <animationGraph initialState="idle">
      <parameter name="speed"/>
      <state name="idle"><clip name="idel"/></state>
      <state name="move"><blend1D parameter="sped"><clip name="walk" at="0"/></blend1D></state>
      <state name="lost"><splitBody rootBone="Spine"><lower><clip name="run"/></lower>
        <upper><Clip name="run"/></upper></splitBody></state>
      <transitionSet name="one"><transitionSet ref="two"/></transitionSet>
      <transitionSet name="two"><transitionSet ref="one"/></transitionSet>
      <transitions fromState="idle">
        <transition action="go" toState="move"
                    blendtime="1"/>
        <transition action="stop" blendTime="0,5"
                    toState="idl"/>
        <transitionSet ref="tow"/>
      </transitions>
    </animationGraph>"""
    graph, problems = read(text.replace("\n", ending).encode(encoding))
    assert graph is None
    assert [(line_of(p), p.code, p.subject, p.remedy) for p in problems] == [
        (4, "graph-unknown-name", "idel", "Did you mean 'idle'?"),
        (5, "graph-unknown-name", "sped", "Did you mean 'speed'?"),
        (6, "graph-unknown-name", "Spine", "Did you mean 'spine'?"),
        (6, "graph-unreachable", "lost", "Add one, or remove it."),
        (7, "graph-element", "<Clip>", "Did you mean 'clip'?"),
        (9, "graph-cycle", "one", "Remove one reference."),
        (12, "graph-attribute", "blendtime", "Did you mean 'blendTime'?"),
        (13, "graph-attribute", "blendTime", "Write seconds, such as 0.2."),
        (14, "graph-unknown-name", "idl", "Did you mean 'idle'?"),
        (15, "graph-unknown-name", "tow", "Did you mean 'two'?"),
    ]
    assert "one -> two -> one" in problems[5].cause


@pytest.mark.parametrize(
    ("text", "line", "message"),
    [
        ("\n", 1, "It is empty"),
        ("\n<scene/>", 2, "begins with <animationGraph>"),
        (graph_text('\n<state name="idle">\n<clip name="idle">\n</state>'), 4, "Close <clip> of line 3"),
        (graph_text("\n<state name=“idle”/>"), 2, "quotes"),
        (graph_text(IDLE + "\n" + IDLE), 2, "Line 1 has a <state> of this name"),
        (graph_text(IDLE + "\n" + state("*", clip("run"))), 2, "stands for any state"),
        (graph_text(IDLE + "\nhello"), 2, "holds text"),
        (graph_text(IDLE, "Idle"), 1, "Did you mean 'idle'"),
        (graph_text(IDLE + leaving("idle", "\n", to("idle"))), 2, "Nothing starts it"),
        (graph_text(state("idle", clip("idle", loop="yes"))), 1, "true or false"),
        (graph_text(state("idle", clip("idle", speed="nan"))), 1, "a number"),
        (graph_text(state("idle", element("additive", clip("idle"), "\n", clip("melt")))), 2, "cannot be added"),
        ('\n<!DOCTYPE a [<!ENTITY e "idle">]>' + graph_text(IDLE, "&e;"), 2, "DOCTYPE or entities"),
        (graph_text(IDLE, "&e;"), 1, "undefined entity"),
    ],
)
def test_errors(read, text, line, message):
    graph, problems = read(text)
    assert graph is None
    assert (line_of(problems[0]), problems[0].severity) == (line, "error")
    assert message in str(problems[0])


@pytest.mark.parametrize(
    ("body", "code"),
    [
        (IDLE + state("run") + state("walk") + leaving("run", to("walk", "go")), "graph-unreachable"),
        (IDLE + leaving("idle", to("idle", "go"), to("idle", "go")), "graph-duplicate"),
        (state("idle", split("spine", "<keepPreviousState/>", clip("run"))), "graph-nothing-to-keep"),
        (state("idle", split("spine", clip("run"), clip("melt"))), "frames-limit"),
    ],
)
def test_warnings_leave_a_graph_that_plays(read, body, code):
    graph, problems = read(graph_text(body))
    assert "idle" in graph.states
    assert {(problem.severity, problem.code) for problem in problems} == {("warning", code)}


def test_clips_and_bones_are_checked_only_against_an_actor(read):
    text = graph_text(state("idle", split("tail", clip("fly"), clip("idle"))))
    assert read(text, None)[1] == []
    assert {problem.subject for problem in read(text)[1]} == {"fly", "tail"}


# Limits


def nested(depth):
    """So many elements within one another."""
    levels = depth - 3
    return graph_text(state("idle", f"<lerp>{clip('run')}" * levels + clip("run") + "</lerp>" * levels))


def sets(count, references, order=1):
    """Each refers so many times to the next."""
    chain = [
        element("transitionSet", f'<transitionSet ref="s{n + 1}"/>' * references, name=f"s{n}") for n in range(count)
    ]
    chain.append(element("transitionSet", to("idle", "go"), name=f"s{count}"))
    return graph_text(IDLE + "".join(chain[::order]) + leaving("idle", '<transitionSet ref="s0"/>'))


def padded(size):
    return graph_text(IDLE).ljust(size)


@pytest.mark.parametrize(
    ("within", "beyond"),
    [
        (lambda: nested(32), lambda: nested(33)),
        (lambda: nested(3), lambda: nested(50_000)),
        (lambda: padded(2 << 20), lambda: padded((2 << 20) + 1)),
        (lambda: sets(31, 1), lambda: sets(32, 1)),
        (lambda: sets(31, 1, -1), lambda: sets(32, 1, -1)),
        (lambda: sets(4, 10), lambda: sets(30, 10)),
        (lambda: sets(4, 10, -1), lambda: sets(5000, 2, -1)),
    ],
)
def test_limits(read, within, beyond):
    assert read(within())[1] == []
    graph, problems = read(beyond())
    assert (graph, [problem.code for problem in problems]) == (None, ["graph-limit"])


def test_a_large_graph_is_read_and_its_mistakes_are_all_listed(read):
    body = "\n".join(state(f"s{n}", clip("run")) + leaving(f"s{n}", to(f"s{n + 1}", "go")) for n in range(3000))
    assert len(read(graph_text(body + state("s3000", clip("run")), "s0"))[0].states) == 3001
    problems = read(graph_text(body.replace('toState="s', 'toState="t'), "s0"))[1]
    assert sum(problem.severity == "error" for problem in problems) == 3000


# Fuzzing

_PIECES = [b"<", b">", b"/", b'"', b"&", b"\0", b"\xff", b"\n", b"*", b"-1", b"1e999", b"<!--", b"<![CDATA[", b"<?xml "]


def test_any_bytes_give_a_graph_or_errors_with_a_line(read):
    chance, outcomes = random.Random(1), set()
    for _ in range(1000):
        data = bytearray(declared("UTF-8").encode(chance.choice(["utf-8"] * 5 + ["utf-16", "cp1252"])))
        for _ in range(chance.randint(1, 3)):
            at, other = chance.randrange(len(data)), chance.randrange(len(data))
            insert = chance.choice([b"", chance.randbytes(1), chance.choice(_PIECES), data[other : other + 30]])
            data[at : at + chance.choice([0, 1, 1, 20])] = insert
        graph, problems = read(bytes(data))
        assert (graph is None) == any(problem.severity == "error" for problem in problems)
        assert all(1 <= line_of(p) <= 1 + data.count(b"\n") + data.count(b"\r") for p in problems)
        outcomes |= {problem.code for problem in problems} or {"read"}
    assert {"read", "bad-xml", "graph-attribute", "graph-element", "graph-unknown-name"} <= outcomes


# The schema

_NAMES = ["", "idle", "speed", "start", "*"]
_VALUES = ["", "1", "true", "True", "-1", "1.5", " .5 ", "2e9", "NaN", "1_0"]
# What XSD 1.0 cannot say.
_BEYOND_THE_SCHEMA = ("in a cycle", "Nothing starts it", "tests nothing", "same place", "stands for any state")


def disagreement(read, schema, root):
    text = ElementTree.tostring(root, encoding="unicode")
    errors = [problem for problem in read(text, None)[1] if problem.severity == "error"]
    sources = {block.get("fromState") for block in root.iter("transitions")}
    unseen = [
        any(words in e.cause for words in _BEYOND_THE_SCHEMA) or (e.subject in sources and "no such state" in e.cause)
        for e in errors
    ]
    valid = schema.is_valid(text)
    return None if (all(unseen) if valid else errors) else (valid, errors, text)


def test_the_schema_and_the_loader_know_the_same_elements_and_attributes(schema):
    known = {}
    for declaration in schema.iter_components(xmlschema.XsdElement):
        known.setdefault(declaration.name, set()).update(declaration.type.attributes)
    reference = {"ref", "action", "toState", "blendTime", "after"}
    ours = {tag: {*rule.required, *rule.optional} for tag, rule in RULES.items()}
    assert {tag: names - {"at", "x", "y"} for tag, names in known.items()} == ours | {
        "transitionSet": {"name", *reference}
    }
    used = {(node.tag, name) for node in ElementTree.fromstring(EVERYTHING).iter() for name in node.attrib}
    assert {name for names in known.values() for name in names} == {name for _, name in used}


def test_the_schema_and_the_loader_agree_on_each_attributes_values(read, schema):
    root, seen = ElementTree.fromstring(EVERYTHING), set()
    for node in root.iter():
        for name, value in list(node.attrib.items()):
            if (node.tag, name) not in seen:
                seen.add((node.tag, name))
                for other in _VALUES if value[0].isdigit() or value == "true" else _NAMES:
                    node.set(name, other)
                    assert disagreement(read, schema, root) is None
                del node.attrib[name]
                assert disagreement(read, schema, root) is None
                node.set(name, value)


def test_the_schema_and_the_loader_agree_on_shuffled_graphs(read, schema):
    chance, verdicts = random.Random(2), []
    for _ in range(160):
        root = ElementTree.fromstring(EVERYTHING)
        nodes = list(root.iter())
        node, other = chance.choice(nodes), chance.choice(nodes[1:])
        match chance.randrange(6):
            case 0:
                node.insert(chance.randint(0, len(node)), deepcopy(other))
            case 1:
                node[:] = chance.sample(list(node), max(len(node) - chance.randint(0, 1), 0))
            case 2:
                other.tag = chance.choice(list(RULES))
            case 3:
                node.attrib.update(list(other.attrib.items())[-1:])
            case 4:
                node.text = chance.choice(["\n  ", "text"])
            case 5:
                node[:1] = [deepcopy(other)]
        assert disagreement(read, schema, root) is None
        verdicts.append(read(ElementTree.tostring(root), None)[0] is None)
    assert 20 < sum(verdicts) < 140


@pytest.mark.parametrize("path", sorted(ROOT.glob("examples/*.graph.xml")), ids=lambda path: path.name)
def test_the_examples_are_clean(schema, path):
    schema.validate(path)
    assert read_graph(path)[1] == []
