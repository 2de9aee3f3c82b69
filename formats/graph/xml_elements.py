"""Reads a graph file as elements with line numbers, whatever editor saved it."""

import re
from dataclasses import dataclass, field
from pathlib import Path
from xml.parsers import expat

from ...core.problem import KitbakeError
from ..file_io import decode_text, read_bounded

MAX_BYTES = 2 << 20
MAX_DEPTH = 32

_DECLARATION = re.compile(r"\A\s*<\?xml\s[^>]*\?>")
_ENCODING = re.compile(rb"""\A\s*<\?xml\s[^>]*encoding\s*=\s*["']([\w.-]{1,40})""")


@dataclass(eq=False)
class Element:
    """An element holds its tag, attributes and children, with the lines on which they start."""

    tag: str
    attributes: dict[str, str]
    line: int
    attribute_lines: dict[str, int] = field(default_factory=dict)
    children: list["Element"] = field(default_factory=list)
    text_line: int = 0  # Where it first holds text, which no element may; 0 if it holds none.

    def all(self, *tags: str) -> list["Element"]:
        """Return the children that have any of these tags, in the file's order."""
        return [child for child in self.children if child.tag in tags]


def read_elements(path: Path) -> Element:
    """Return the file's root element, or raise KitbakeError if it is unreadable, too large or not well-formed."""
    data = read_bounded(path, MAX_BYTES)
    if data is None:
        cause = f"The file is larger than {MAX_BYTES >> 20} MB."
        raise KitbakeError("graph-limit", f"{path}:1", cause, "Share transitions through sets.")
    text = decode_text(data, *_declared_encodings(data)).lstrip("\ufeff")
    # The declaration has done its work. Without it, blank lines may come first and its encoding may be out of date.
    text = _DECLARATION.sub(lambda match: re.sub(r"[^\r\n]", "", match[0]), text)
    if not text.strip():
        raise KitbakeError("bad-xml", f"{path}:1", "It is empty.", "Start a graph with `kitbake graph init`.")
    return _Parser(path, text.encode("utf-8", "replace")).parse()


def _declared_encodings(data: bytes) -> list[str]:
    """Return the encoding that the XML declaration names, unless it is a UTF, which only the bytes can tell."""
    return [name.decode() for name in _ENCODING.findall(data) if not name.lower().startswith(b"utf")]


class _Parser:
    """This builds elements from UTF-8 XML. It finds the lines of attributes itself, since expat gives none."""

    _TAG = re.compile(rb"<[^\s/>]+")
    _ATTRIBUTE = re.compile(rb"""(\s+)([^\s=]+)(\s*=\s*(?:"[^"]*"|'[^']*'))""")

    def __init__(self, path: Path, data: bytes) -> None:
        self._path = path
        self._data = data.replace(b"\r\n", b"\n").replace(b"\r", b"\n")
        self._open = [Element("", {}, 0)]
        self._expat = expat.ParserCreate("utf-8")
        self._expat.StartElementHandler = self._start
        self._expat.EndElementHandler = lambda _: self._open.pop()
        self._expat.CharacterDataHandler = self._text
        self._expat.StartDoctypeDeclHandler = self._doctype

    def parse(self) -> Element:
        try:
            self._expat.Parse(self._data, True)
        except expat.ExpatError as error:
            reason = expat.ErrorString(error.code)
            inner = self._open[-1]
            unclosed = inner.tag and reason in (expat.errors.XML_ERROR_TAG_MISMATCH, expat.errors.XML_ERROR_NO_ELEMENTS)
            remedy = (
                f"Close <{inner.tag}> of line {inner.line}." if unclosed else "Check the quotes and brackets there."
            )
            cause = f"This is not well-formed XML: {reason}, at column {error.offset + 1}."
            raise KitbakeError("bad-xml", f"{self._path}:{error.lineno}", cause, remedy) from None
        return self._open[0].children[0]

    @property
    def _place(self) -> str:
        return f"{self._path}:{self._expat.CurrentLineNumber}"

    def _start(self, tag: str, attributes: dict[str, str]) -> None:
        if len(self._open) > MAX_DEPTH:
            raise KitbakeError(
                "graph-limit", self._place, f"Elements nest more than {MAX_DEPTH} deep.", "Flatten them."
            )
        line = self._expat.CurrentLineNumber
        element = Element(tag, attributes, line)
        match = self._TAG.match(self._data, self._expat.CurrentByteIndex)
        while match and (match := self._ATTRIBUTE.match(self._data, match.end())):
            element.attribute_lines[match[2].decode()] = line + match[1].count(b"\n")
            line += match[0].count(b"\n")
        self._open[-1].children.append(element)
        self._open.append(element)

    def _text(self, text: str) -> None:
        # XML that was pasted from a web page may be indented with no-break spaces.
        if text.strip() and not self._open[-1].text_line:
            self._open[-1].text_line = self._expat.CurrentLineNumber

    def _doctype(self, *_: object) -> None:
        cause = "A graph may not have a DOCTYPE or entities."
        raise KitbakeError("bad-xml", self._place, cause, "Remove it, and share transitions through sets.")
