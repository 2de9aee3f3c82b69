"""The manual against the source: every problem code is explained, and every link leads somewhere."""

import ast
import re
from collections import Counter
from pathlib import Path
from urllib.parse import unquote, urlsplit

import pytest

pytestmark = pytest.mark.once

ROOT = Path(__file__).resolve().parents[2]
PAGES = sorted([*ROOT.glob("*.md"), *(ROOT / "docs").rglob("*.md")])
TROUBLESHOOTING = ROOT / "docs" / "troubleshooting.md"

CODE = re.compile(r"[a-z][a-z0-9]*(-[a-z0-9]+)*")
FENCED = re.compile(r"^ *(`{3,}|~{3,}).*?^ *\1", re.MULTILINE | re.DOTALL)
LINK_FORMS = [
    r"\]\(\s*<([^>]+)>",
    r"\]\(\s*([^<\s)]+)",
    r"^ *\[[^\]^]+\]: +(\S+)",
    r"""<[^>]*\b(?:src|href)=["']([^"']+)""",
]


def nodes(trees, kind):
    return [(name, node) for name, tree in trees.items() for node in ast.walk(tree) if isinstance(node, kind)]


def last_name(node):
    return getattr(node, "id", None) or getattr(node, "attr", None)


def problem_makers(trees):
    """The two classes, with their subclasses and the other names that they are imported under."""
    heirs = [(last_name(base), node.name) for _, node in nodes(trees, ast.ClassDef) for base in node.bases]
    heirs += [(node.name, node.asname) for _, node in nodes(trees, ast.alias) if node.asname]
    makers = {"Problem", "KitbakeError"}
    while more := {heir for parent, heir in heirs if parent in makers} - makers:
        makers |= more
    return makers


def collect_codes(texts):
    """Each code with a place that makes it, and the places whose code is no literal."""
    trees = {name: ast.parse(text) for name, text in texts.items()}
    makers = problem_makers(trees)
    # KitbakeError passes its caller's code on. A subclass may give a code of its own to super().
    classes = [node for _, node in nodes(trees, ast.ClassDef) if node.name in makers]
    in_makers = {inner for node in classes for inner in ast.walk(node)}
    codes, unclear = {}, []
    for name, call in nodes(trees, ast.Call):
        called, place = last_name(call.func), f"{name}:{call.lineno}"
        given = [keyword.value for keyword in call.keywords if keyword.arg == "code"]
        if called in makers or (called == "__init__" and call in in_makers):
            given += call.args[:1]
        elif not (called == "replace" and given):
            continue
        code = given[0] if given else None
        if isinstance(code, ast.Constant) and isinstance(code.value, str) and CODE.fullmatch(code.value):
            codes.setdefault(code.value, place)
        elif not (call in in_makers and last_name(code) == "code"):
            unclear.append(place)
    return codes, unclear


def code_rows(text):
    """The cells of each row of the tables whose first column is Code."""
    for table in re.findall(r"^\| Code \|.*\n\|[-|]+\n((?:\|.*\n?)+)", text, re.MULTILINE):
        for row in table.splitlines():
            yield [cell.strip(" `") for cell in re.split(r"(?<!\\)\|", row)[1:-1]]


def read(page):
    return page.read_text(encoding="utf-8")


@pytest.fixture(scope="module")
def source_codes():
    paths = [
        *ROOT.glob("*.py"),
        *(path for marker in ROOT.glob("*/__init__.py") for path in marker.parent.rglob("*.py")),
    ]
    return collect_codes({path.relative_to(ROOT).as_posix(): path.read_bytes() for path in paths})


def test_every_code_is_a_literal(source_codes):
    _, unclear = source_codes
    assert unclear == []


def test_every_code_is_explained(source_codes):
    codes, _ = source_codes
    listed = {row[0] for row in code_rows(read(TROUBLESHOOTING))}
    assert {code: place for code, place in codes.items() if code not in listed} == {}


def test_no_page_lists_a_code_that_is_gone(source_codes):
    codes, _ = source_codes
    assert [(page.name, row[0]) for page in PAGES for row in code_rows(read(page)) if row[0] not in codes] == []


def test_each_code_has_one_row_with_a_cause_and_a_remedy():
    rows = list(code_rows(read(TROUBLESHOOTING)))
    assert [row for row in rows if len(row) != 3 or not all(row)] == []
    assert [code for code, count in Counter(row[0] for row in rows).items() if count > 1] == []


@pytest.mark.parametrize(
    ("text", "codes", "unclear"),
    [
        ("Problem('a-b', s, c, r)", ["a-b"], []),
        ("raise problem.KitbakeError(subject=s, code='htr2')", ["htr2"], []),
        ("from .problem import Problem as P\nP('a')", ["a"], []),
        ("class A(KitbakeError): ...\nclass B(A): ...\nB('b')", ["b"], []),
        ("class A(KitbakeError):\n def __init__(self):\n  super().__init__('a')", ["a"], []),
        ("replace(problem, code='a')\nreplace(problem, file=f)", ["a"], []),
        ("ValueError('a')", [], []),
        ("def fail(code):\n return Problem(code, s)", [], ["a.py:2"]),
        ("Problem(f'no-{kind}')", [], ["a.py:1"]),
        ("Problem(*parts)", [], ["a.py:1"]),
        ("Problem('Not a code.')", [], ["a.py:1"]),
    ],
)
def test_the_collector_sees_each_way_to_make_a_problem(text, codes, unclear):
    found, places = collect_codes({"a.py": text})
    assert (list(found), places) == (codes, unclear)


def anchors(page):
    """As GitHub makes them: lower case, no punctuation, and a number on a repeated one."""
    text, seen = FENCED.sub("", read(page)), Counter()
    for heading in re.findall(r"^#{1,6} +(.+?) *$", text, re.MULTILINE):
        words = re.sub(r"\]\([^)]*\)", "", heading).lower()
        anchor = re.sub(r"[^\w -]", "", words).replace(" ", "-")
        yield f"{anchor}-{seen[anchor]}" if seen[anchor] else anchor
        seen[anchor] += 1
    yield from re.findall(r"""<[^>]*\b(?:id|name)=["']([^"']+)""", text)


def follow(page, path, root):
    """What a link's path names inside the root, or None. Letter case counts on every file system."""
    place = root if path.startswith("/") else page.parent if path else page
    for part in (part for part in path.split("/") if part not in ("", ".")):
        if part == ".." and place != root:
            place = place.parent
        elif place.is_dir() and part in (child.name for child in place.iterdir()):
            place = place / part
        else:
            return None
    return place


def broken_links(page, root):
    prose = re.sub(r"(`+)[^`]+\1", "", FENCED.sub("", read(page)))
    for link in (link for form in LINK_FORMS for link in re.findall(form, prose, re.MULTILINE)):
        url = urlsplit(link)
        if url.scheme or url.netloc:
            continue
        target = follow(page, unquote(url.path), root)
        if target is None or (url.fragment and target.suffix == ".md" and unquote(url.fragment) not in anchors(target)):
            yield link


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_every_link_and_picture_resolves(page):
    assert list(broken_links(page, ROOT)) == []


@pytest.mark.parametrize(
    ("text", "broken"),
    [
        ("[a](docs/b.md#one-blend---only) [a](docs/b.md#twice-1) [a](#top) [a](docs/) ![a](docs/a%20b.png 'A')", []),
        ("[a](https://example.org/gone.md) `[a](gone.md)`\n```\nhandlers[0](gone)\n```", []),
        ("[two\nlines](gone.md)", ["gone.md"]),
        ("[![a](gone.png)](docs/B.md)", ["gone.png", "docs/B.md"]),
        ("[a](docs/b.md#comment) [a](#twice)", ["docs/b.md#comment", "#twice"]),
        ("[a](../a.md)", ["../a.md"]),
        ("[a](<gone too.md>)\n\n[b]: gone.md\n\n<img width=9 src='gone.gif'>", ["gone too.md", "gone.md", "gone.gif"]),
    ],
)
def test_the_link_check_sees_each_kind_of_link(tmp_path, text, broken):
    (tmp_path / "docs").mkdir()
    (tmp_path / "docs" / "a b.png").touch()
    (tmp_path / "docs" / "b.md").write_text("# One .blend `--only`\n## Twice\n## Twice\n```sh\n# comment\n```\n")
    (tmp_path / "a.md").write_text(f"# Top\n{text}\n")
    assert list(broken_links(tmp_path / "a.md", tmp_path)) == broken
