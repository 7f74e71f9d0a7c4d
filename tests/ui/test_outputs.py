"""Output files: playmill replaces only those that it wrote, and writes a report even if some of its parts fail."""

from pathlib import Path

import pytest

import playmill
from playmill import InputError
from playmill.utils.files import write_atomically, write_output
from support import posix_only
from support.editable import SMALL


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    """A small run, in a folder whose name has characters that are special in format strings and globs."""
    return playmill.train("cartpole", out=tmp_path_factory.mktemp("{run} [1] 5%"), **SMALL).run


@pytest.mark.parametrize(
    ("name", "text", "write"),
    [
        (
            "a.html",
            "<!doctype html><title>My playmill notes</title>",
            lambda run, path: playmill.report(run, out=path, video=False),
        ),
        ("a.csv", "kind,price\norb,3\n", lambda run, path: playmill.compare(run, csv=path)),
    ],
)
def test_only_playmills_own_file_is_replaced(run, tmp_path, name, text, write):
    path = tmp_path / name
    path.write_text(text)
    with pytest.raises(InputError, match="already exists"):
        write(run, path)
    assert path.read_text() == text
    path.write_text("")
    write(run, path)
    written = path.read_bytes()
    path.write_bytes(written + b"older")
    write(run, path)
    assert path.read_bytes() == written


def test_a_sweeps_journal_is_not_appended_to_another_file(tmp_path):
    (tmp_path / "notes.log").write_text("mine\n")
    with pytest.raises(InputError, match="already exists"):
        playmill.sweep("cartpole", out=tmp_path / "sweep", storage=str(tmp_path / "notes.log"), trials=1)
    assert (tmp_path / "notes.log").read_text() == "mine\n"


@posix_only
def test_writing_through_a_symlink_keeps_the_link_and_checks_its_target(tmp_path):
    link = tmp_path / "link"
    target = tmp_path / "target"
    link.symlink_to(target)
    target.write_text("mine")
    with pytest.raises(InputError, match="already exists"):
        write_output(link, b"ours 2", rb"\Aours")
    target.write_text("ours 1")
    write_output(link, b"ours 2", rb"\Aours")
    assert (link.is_symlink(), target.read_text()) == (True, "ours 2")


def test_replacing_a_file_retries_while_windows_has_it_open_for_a_reader(tmp_path, monkeypatch):
    refusals = [PermissionError(13, "Access is denied")] * 2
    replace = Path.replace

    def replace_unless_open(source, target):
        if refusals:
            raise refusals.pop()
        return replace(source, target)

    monkeypatch.setattr(Path, "replace", replace_unless_open)
    write_atomically(tmp_path / "latest", b"new")
    assert (tmp_path / "latest").read_bytes() == b"new"


def test_a_report_is_written_even_if_its_optional_parts_fail(run, tmp_path, monkeypatch):
    def fail(*arguments, **options):
        raise AttributeError("broken on purpose")

    monkeypatch.setattr("playmill.ui.report.page.watch_policy", fail)
    for part in ("analyse_agent", "audit_policy", "diagnose", "as_command"):
        monkeypatch.setattr(f"playmill.experiments.group_report.{part}", fail)
    written = playmill.report(run, out=tmp_path / "page.html")
    assert sum("AttributeError: broken on purpose" in note for note in written.notes) == 5
    assert all(words in written.file.read_text(encoding="utf-8") for words in ("There is no video", "8 episodes"))
