import gzip

import pytest

from pkcore.errors import InputError
from pkcore.text import read_text


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "latin-1", "cp1252"])
@pytest.mark.parametrize("text", ["", "é", "a°", "; µg/L at 37 °C\n$PROB", "åäö ÅÄÖ ° ² µ", "1,2\n" * 5000 + "Müller"])
def test_usual_encodings_come_out_right(tmp_path, text, encoding):
    (tmp_path / "file").write_bytes(text.encode(encoding))
    assert read_text(tmp_path / "file") == text


def test_line_endings_and_compression_do_not_show(tmp_path):
    (tmp_path / "file.gz").write_bytes(gzip.compress(b"a\r\nb\rc\n"))
    assert read_text(tmp_path / "file.gz") == "a\nb\nc\n"


@pytest.mark.parametrize(("name", "content"), [("absent", None), ("cut.gz", b"\x1f\x8b\x08"), ("zip", b"PK\3\4\0\0\1")])
def test_unreadable_files_are_named(tmp_path, name, content):
    if content:
        (tmp_path / name).write_bytes(content)
    with pytest.raises(InputError, match=name):
        read_text(tmp_path / name)
