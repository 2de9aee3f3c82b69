"""The bounded read and the text decoder that the readers share."""

import codecs
import os
import threading

import pytest

from kitbake.core.problem import KitbakeError
from kitbake.formats.file_io import decode_text, read_bounded
from kitbake.formats.graph.read import read_graph
from kitbake.formats.mocap.htr_read import read_htr
from support.htr_files import htr_text

pytestmark = pytest.mark.once
GRAPH = '<animationGraph initialState="é"><state name="é"><clip name="a"/></state></animationGraph>'


@pytest.mark.parametrize(("limit", "expected"), [(4, b"abcd"), (3, None)])
@pytest.mark.parametrize("remedy", [None, "Name a file."])
def test_a_file_is_read_up_to_the_limit(tmp_path, limit, expected, remedy):
    (tmp_path / "file").write_bytes(b"abcd")
    assert read_bounded(tmp_path / "file", limit, if_not_regular=remedy) == expected


@pytest.mark.skipif(not hasattr(os, "mkfifo"), reason="this system has no named pipes")
@pytest.mark.parametrize(("limit", "expected"), [(4, b"abcd"), (3, None)])
def test_a_pipe_is_read_up_to_the_limit(tmp_path, limit, expected):
    os.mkfifo(tmp_path / "pipe")
    threading.Thread(target=(tmp_path / "pipe").write_bytes, args=(b"abcd",), daemon=True).start()
    assert read_bounded(tmp_path / "pipe", limit) == expected


def test_a_refusal_has_the_cause_and_the_remedy_of_its_reader(tmp_path):
    with pytest.raises(KitbakeError, match="cannot be read") as caught:
        read_bounded(tmp_path / "missing", 1)
    assert caught.value.problem.code == "no-file"
    with pytest.raises(KitbakeError, match=r"no regular file\. Name a file\."):
        read_bounded(tmp_path, 1, if_not_regular="Name a file.")


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16", "utf-16-le", "utf-16-be", "utf-32", "cp1252"])
def test_text_is_decoded(encoding):
    assert decode_text("[élan €]".encode(encoding)) == "[élan €]"


@pytest.mark.parametrize(
    ("encoding", "declared"), [("mac_roman", "macintosh"), ("utf-8", "macintosh"), ("cp1252", "no-such")]
)
def test_a_declared_encoding_comes_after_utf8_and_before_windows_1252(encoding, declared):
    assert decode_text("élan".encode(encoding), declared) == "élan"


def test_only_htr_takes_a_utf8_mark_before_windows_1252(tmp_path):
    text = htr_text().replace("thigh", "é")
    (tmp_path / "a.htr").write_bytes(codecs.BOM_UTF8 + text[text.index("[Header]") :].encode("cp1252"))
    assert "é" in read_htr(tmp_path / "a.htr")[0].skeleton.names
    (tmp_path / "a.xml").write_bytes(codecs.BOM_UTF8 + GRAPH.encode("cp1252"))
    assert [problem.code for problem in read_graph(tmp_path / "a.xml")[1]] == ["bad-xml"]
