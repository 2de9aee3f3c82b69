"""Reads an HTR file as sections of text with line numbers, whatever program or editor saved it."""

import codecs
import io
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from ...core.arrays import Floats
from ...core.problem import KitbakeError
from ..file_io import decode_text, read_bounded
from .capture import MAX_SEGMENTS

MAX_BYTES = 400 << 20
MAX_LINE = 10_000
MAX_NUMBER = 1e12

_TITLE = re.compile(r"\n[ \t]*\[([^\n]*)\][ \t]*(?=\n)")
_FILLED_LINE = re.compile(r"\S[^\n]*")
_NUMBER = re.compile(r"[-+]?(\d+\.?\d{0,99}|\.\d{1,99})([eE][-+]?\d+)?", re.ASCII)


@dataclass(frozen=True)
class Section:
    """A section holds the text from one title in brackets to the next."""

    path: Path
    title: str
    line: int  # The title's.
    text: str  # From the end of the title on, without comments.

    @property
    def last_line(self) -> int:
        """Return the number of the last line that holds something, which may be the title's."""
        return self.line + self.text.rstrip().count("\n")

    def rows(self) -> Iterator[tuple[int, str]]:
        """Yield the number and the text of each line that holds something."""
        line = self.line
        counted = 0  # The offset up to which line ends have been counted.
        for found in _FILLED_LINE.finditer(self.text):
            line += self.text.count("\n", counted, found.start())
            counted = found.start()
            if found.end() - counted > MAX_LINE:
                raise self.past_limit(line, f"The line is longer than {MAX_LINE:,} characters.")
            yield line, found[0].rstrip()

    def table(self, columns: str) -> Floats:
        """Return all rows as an array, with a column for each word of `columns`. A faulty row raises KitbakeError."""
        width = len(columns.split())
        if self.text.strip():
            try:
                next(self.rows())  # Not one endless line.
                values = np.loadtxt(io.BytesIO(self.text.encode()), ndmin=2, encoding="utf-8")
                if values.shape[1] == width and (np.abs(values) <= MAX_NUMBER).all():
                    return values
            except ValueError:
                pass  # The slow way finds the line at fault.
        rows = (self.numbers(line, text.split(), columns) for line, text in self.rows())
        return np.fromiter(rows, dtype=np.dtype((float, width)))

    def numbers(self, line: int, words: Sequence[str], columns: str) -> list[float]:
        """Return a row's words as numbers, or raise KitbakeError unless there is one for each word of `columns`."""
        if len(words) != len(columns.split()):
            cause = f"The row has {len(words)} values where {len(columns.split())} belong: {columns}."
            raise self.fault(line, cause, "Separate them by tabs or spaces, and check that the file is whole.")
        return [self.number(line, word) for word in words]

    def number(self, line: int, word: str) -> float:
        """Return a word as a number, or raise KitbakeError if it is no plain decimal or is too large."""
        if len(word) > 200 or not _NUMBER.fullmatch(word):
            remedy = "Write decimals with a point, and no commas." if "," in word else "Correct the value."
            raise self.fault(line, f"'{word[:40]}' is no number.", remedy)
        if abs(float(word)) > MAX_NUMBER:
            raise self.fault(line, f"{word[:40]} is beyond {MAX_NUMBER:g}.", "Correct the value.")
        return float(word)

    def fault(self, line: int, cause: str, remedy: str) -> KitbakeError:
        """Return the error to raise for a mistake on a line of the file."""
        return KitbakeError("bad-htr", f"{self.path}:{line}", cause, remedy)

    def past_limit(self, line: int, cause: str) -> KitbakeError:
        """Return the error to raise where a line takes the file past one of the reader's limits."""
        return KitbakeError("htr-limit", f"{self.path}:{line}", cause, "Split the capture into smaller files.")


def keyword(text: str) -> str:
    """Return a title as it is compared: without case or spaces."""
    return "".join(text.split()).casefold()


def read_sections(path: Path) -> Iterator[Section]:
    """Yield the sections up to the end marker, if there is one. Whatever comes before the first title is ignored."""
    text = _read(path).replace("\r\r\n", "\n").replace("\r\n", "\n").replace("\r", "\n")
    text = text.lstrip("\ufeff").rstrip("\0\x1a").replace("\xa0", " ")
    text = re.sub("#[^\n]*", "", f"\n{text}\n")  # `_TITLE` needs a line end on either side.
    title = _TITLE.search(text)
    line = count = 0
    counted = 0  # The offset up to which line ends have been counted.
    while title and keyword(title[1][:MAX_LINE]) != "endoffile":
        following = _TITLE.search(text, title.end())
        line += text.count("\n", counted, title.end())
        counted = title.end()
        count += 1
        name = " ".join(title[1][:MAX_LINE].split())
        section = Section(path, name, line, text[counted : following.start() if following else None])
        if count > 2 * MAX_SEGMENTS:
            raise section.past_limit(line, f"The file has more than {2 * MAX_SEGMENTS:,} sections.")
        yield section
        title = following


def _read(path: Path) -> str:
    data = read_bounded(path, MAX_BYTES, if_not_regular="Name an .htr file.")
    if data is None:
        cause = f"The file is larger than {MAX_BYTES >> 20} MB."
        raise KitbakeError("htr-limit", f"{path}:1", cause, "Split the capture into smaller files.")
    text = decode_text(data)
    # Before Windows-1252 text, a UTF-8 byte order mark comes out as three letters.
    return text.removeprefix(codecs.BOM_UTF8.decode("cp1252")) if data.startswith(codecs.BOM_UTF8) else text
