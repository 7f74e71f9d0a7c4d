import hashlib
import os
import shutil
from types import SimpleNamespace

import numpy as np
import pytest

from playmill.utils import mapped_arrays

ARRAYS = [np.arange(3000, dtype=np.int32).reshape(3, -1), np.zeros(0), np.arange(5, dtype=np.uint8)]


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.setenv("PLAYMILL_CACHE_DIR", str(tmp_path / "cache"))
    monkeypatch.setattr(mapped_arrays, "_MIN_FREE_BYTES", 0)
    return tmp_path / "cache"


def is_worked_out(name="a"):
    calls = []
    arrays = mapped_arrays.mapped(hashlib.sha256(name.encode()).hexdigest(), lambda: calls.append(1) or ARRAYS)
    assert [each.tobytes() for each in arrays] == [each.tobytes() for each in ARRAYS]
    return bool(calls)


def test_arrays_are_worked_out_once_for_each_key():
    assert [is_worked_out(name) for name in "abab"] == [True, True, False, False]


@pytest.mark.parametrize(
    "damage",
    [
        lambda content: b"",
        lambda content: content[:37],
        lambda content: content[:9000],
        lambda content: content[:32] + b"\xff" * 64 + content[96:],
        lambda content: content[:5000] + b"\xff" + content[5001:],
        lambda content: content[:-4094] + b"\xff" + content[-4093:],
        lambda content: content[:4096] + content[8192:12288] + content[4096:8192] + content[12288:],
    ],
)
def test_a_damaged_file_is_made_again(folder, damage):
    is_worked_out()
    (path,) = folder.iterdir()
    path.write_bytes(damage(path.read_bytes()))
    assert [is_worked_out(), is_worked_out()] == [True, False]


def test_the_least_recently_used_go_first(folder, monkeypatch):
    for age, name in enumerate("ba"):
        is_worked_out(name)
        os.utime(path := max(folder.iterdir(), key=os.path.getmtime), (0, 1000 - age))
    monkeypatch.setattr(mapped_arrays, "_MAX_BYTES", 2 * path.stat().st_size)
    assert [is_worked_out(name) for name in "acab"] == [False, True, False, True]


def test_nothing_is_written_to_a_disk_that_is_nearly_full(folder, monkeypatch):
    monkeypatch.setattr(shutil, "disk_usage", lambda path: SimpleNamespace(free=100))
    assert is_worked_out()
    assert not folder.exists()


def test_a_folder_that_cannot_be_written_costs_only_time(folder):
    folder.write_text("a file")
    assert [is_worked_out(), is_worked_out()] == [True, True]
