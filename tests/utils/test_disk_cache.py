"""The disk cache returns what was computed, whatever happens to its files."""

import os
import shutil
from types import SimpleNamespace

import numpy as np
import pytest

from playmill.utils import disk_cache

PAGE = 4096
ARRAYS = [np.arange(3000, dtype=np.int32).reshape(3, -1), np.zeros(0), np.arange(5, dtype=np.uint8)]


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.setenv("PLAYMILL_CACHE_DIR", str(tmp_path / "cache"))
    monkeypatch.setattr(disk_cache, "_MIN_FREE_BYTES", 0)
    return tmp_path / "cache"


def is_computed(key="a", arrays=ARRAYS):
    """Fetch an entry, check its content, and return whether it had to be computed."""
    calls = []

    def compute():
        calls.append(key)
        return arrays

    fetched = disk_cache.cached_arrays(key, compute)
    assert [array.tobytes() for array in fetched] == [array.tobytes() for array in arrays]
    return bool(calls)


def age_all(folder):
    for path in folder.iterdir():
        os.utime(path, (0, path.stat().st_mtime - 100))


def test_each_key_is_computed_once():
    assert [is_computed(key) for key in "abab"] == [True, True, False, False]
    assert disk_cache.cached_bytes("c", lambda: b"first") == disk_cache.cached_bytes("c", lambda: b"second") == b"first"


DAMAGE = {
    "emptied": lambda content: b"",
    "cut in the header": lambda content: content[:37],
    "cut in an array": lambda content: content[:9000],
    "wrong sizes": lambda content: content[:32] + b"\xff" * 64 + content[96:],
    "a byte in a whole page": lambda content: content[:5000] + b"\xff" + content[5001:],
    "a byte in the last array": lambda content: content[: 2 - PAGE] + b"\xff" + content[3 - PAGE :],
    "pages exchanged": lambda content: (
        content[:PAGE] + content[2 * PAGE : 3 * PAGE] + content[PAGE : 2 * PAGE] + content[3 * PAGE :]
    ),
}


@pytest.mark.parametrize("large_bytes", [PAGE, 2**24], ids=["large", "small"])
@pytest.mark.parametrize("damage", DAMAGE)
def test_a_damaged_file_is_computed_again(folder, monkeypatch, damage, large_bytes):
    monkeypatch.setattr(disk_cache, "_LARGE_BYTES", large_bytes)
    is_computed()
    (path,) = folder.iterdir()
    path.write_bytes(DAMAGE[damage](path.read_bytes()))
    assert [is_computed(), is_computed()] == [True, False]


def test_the_least_recently_used_are_evicted_and_other_files_are_not(folder, monkeypatch):
    monkeypatch.setattr(disk_cache, "_MAX_FILES", 2)
    folder.mkdir()
    (folder / "notes.bin").touch()
    computed = []
    for key in "abacab":
        computed.append(is_computed(key))
        age_all(folder)
    assert computed == [True, True, False, True, False, True]
    assert (folder / "notes.bin").exists()


def test_large_entries_do_not_evict_small_ones_that_still_fit(folder, monkeypatch):
    monkeypatch.setattr(disk_cache, "_MAX_TOTAL_BYTES", 8 * PAGE)
    small = ARRAYS[-1:]
    for key, arrays in (("small", small), ("a", ARRAYS), ("b", ARRAYS)):
        is_computed(key, arrays)
        age_all(folder)
    assert [is_computed("small", small), is_computed("b"), is_computed("a")] == [False, False, True]


def test_only_small_entries_are_written_to_a_disk_that_is_nearly_full(monkeypatch):
    monkeypatch.setattr(shutil, "disk_usage", lambda path: SimpleNamespace(free=100))
    assert [is_computed(), is_computed()] == [True, False]
    monkeypatch.setattr(disk_cache, "_LARGE_BYTES", PAGE)
    assert [is_computed("b"), is_computed("b")] == [True, True]


def test_a_folder_that_cannot_be_written_costs_only_time(folder, caplog):
    folder.write_text("a file where the folder should be, which stops even the superuser")
    assert [is_computed(), is_computed("b"), is_computed()] == [True, True, True]
    assert caplog.text.count("Set PLAYMILL_CACHE_DIR") == 1
