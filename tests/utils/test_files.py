"""Text files give the same result however people save them, or a message that says what to do."""

import gzip

import pytest
from hypothesis import given
from hypothesis import strategies as st

from playmill import InputError
from playmill.utils.files import decode_text, parse_json, read_text


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-32", "cp1252"])
@pytest.mark.parametrize("ending", ["\n", "\r\n", "\r"])
@pytest.mark.parametrize("compress", [bytes, gzip.compress])
def test_text_reads_the_same_however_it_was_saved(tmp_path, encoding, ending, compress):
    (tmp_path / "file").write_bytes(compress(f"café — 1\u00a0000{ending}two{ending}".encode(encoding)))
    assert read_text(tmp_path / "file", "list", 1) == "café — 1 000\ntwo\n"


@pytest.mark.parametrize("text", ["Requ−ires", "Item Class: R€ings", 'x×="y"', "$x#abcüdef0#", "😀", "“a”", ""])
def test_valid_utf_8_is_never_taken_for_another_encoding(text):
    assert decode_text(text.encode(), "list") == text


@given(st.text("a1 ,;\t\n{$éÃ©ßâ€™—−×日😀"))
def test_any_text_survives_utf_8_and_utf_16(text):
    assert decode_text(text.encode(), "list") == text
    assert decode_text(("\ufeff" + text).encode("utf-16-be"), "list") == text


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (gzip.compress(b"0" * 2**21), "larger than the limit of 1 MB"),
        (gzip.compress(b"some text")[:-6], "Cannot read"),
        (b"PK\x03\x04\x00\x00", "not a text file"),
        (b"\x81\x8d\xff", "Save it as UTF-8"),
        ("no byte-order mark".encode("utf-16-le"), "Save it as UTF-8"),
        ("cut short".encode("utf-16")[:-1], "Save it as UTF-8"),
    ],
    ids=["huge", "cut gzip", "binary", "unknown encoding", "bare UTF-16", "cut UTF-16"],
)
def test_unreadable_files_are_refused(tmp_path, content, message):
    (tmp_path / "file").write_bytes(content)
    with pytest.raises(InputError, match=message):
        read_text(tmp_path / "file", "list", 1)


@pytest.mark.parametrize(
    ("text", "message"), [("[" * 100_000, "nested too deeply"), ("[1,\n?]", "line 2, column 1")], ids=["deep", "stray"]
)
def test_bad_json_is_refused(text, message):
    with pytest.raises(InputError, match=message):
        parse_json(text, "goal")
