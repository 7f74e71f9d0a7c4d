"""The commands `npp replay`, `npp solve` and `npp generate`."""

import gzip
import json

import pytest

from playmill import InputError
from playmill.cli.main import main
from playmill.games.npp.commands import NppGenerateCommand, NppReplayCommand, NppSolveCommand
from playmill.games.npp.files import read_levels
from playmill.games.npp.replay import replay_levels
from playmill.games.npp.solver import solve_levels
from support.npp import level_of, play, write_levels

NO_TIME = 1e-9  # seconds, for tests of `solve` that need no search


@pytest.fixture
def run_json(capsys):
    """Return a function that runs an `npp` command and returns its lines of JSON."""

    def run(*arguments):
        assert main(["npp", *map(str, arguments), "--json"]) == 0
        return list(map(json.loads, capsys.readouterr().out.splitlines()))

    return run


def test_real_replays_match_their_reference_traces(oracles, run_json):
    cases = {}
    for name in ("attract", "human"):
        with gzip.open(oracles / "npp" / "cases" / f"{name}.jsonl.gz") as lines:
            cases |= {case["id"]: case for case in map(json.loads, lines)}
    files = sorted(file for file in (oracles / "npp" / "files").iterdir() if file.stem in cases)
    assert len(files) == 21
    for file, result in zip(files, run_json("replay", *files, "--ignore-unmodelled"), strict=True):
        for key in ("outcome", "cause", "final_frame", "gold", "trace"):
            assert result[key] == cases[file.stem][key], file


@pytest.mark.slow
def test_search_wins_real_levels(oracles):
    levels = read_levels(oracles / "npp" / "files" / "intro.pack")[:4]
    for level, (inputs, _) in zip(levels, solve_levels(levels, 60), strict=True):
        assert play(level, inputs).outcome == "win"


def test_generate_writes_replays_that_win(tmp_path):
    NppGenerateCommand(stage="jumps", count=2, replays=True).run(str(tmp_path / "new"))
    assert [result.outcome for result in replay_levels(read_levels(tmp_path / "new"))] == ["win", "win"]


@pytest.mark.slow
def test_solve_shortens_a_generated_solution_and_writes_it_as_a_replay(tmp_path, run_json):
    generated = run_json("generate", tmp_path / "new", "--stage=doors", "--count=2", "--replays")
    (solved,) = run_json("solve", tmp_path / "new", "--index=2", "--seconds=60", "--out", tmp_path / "a.replay")
    (replayed,) = run_json("replay", tmp_path / "a.replay")
    assert (replayed["outcome"], replayed["final_frame"]) == ("win", len(solved["inputs"]))
    assert solved["frames"] < 0.8 * generated[1]["frames"]


def test_solve_reports_a_level_that_cannot_be_won(tmp_path, run_json):
    (result,) = run_json("solve", write_levels(tmp_path / "walled", [level_of("n#se")]), "--seconds=0.05")
    assert (result["solved"], result["inputs"]) == (False, None)


def test_solve_refuses_a_bad_index_and_an_existing_output(mixed_folder):
    with pytest.raises(InputError, match="index"):
        NppSolveCommand(index=5).run(str(mixed_folder))
    (mixed_folder / "a.replay").touch()
    with pytest.raises(InputError, match="already exists"):
        NppSolveCommand(index=1, out=str(mixed_folder / "a.replay")).run(str(mixed_folder))


def test_solve_skips_and_lists_what_it_cannot_play(mixed_folder):
    results, text = NppSolveCommand(seconds=NO_TIME).run(str(mixed_folder))
    assert [result["index"] for result in results] == [1, 2, 3, 4]
    assert [bool(result["skipped"]) for result in results] == [False, True, True, False]
    assert all(words in text for words in ("rocket launcher", "cut short", "Skipped 2"))
    results, _ = NppSolveCommand(index=4, seconds=NO_TIME).run(str(mixed_folder))
    assert results[0]["title"] == "hall 3"
    with pytest.raises(InputError, match="cut short"):
        NppSolveCommand(index=3).run(str(mixed_folder))


def test_replay_skips_and_lists_what_it_cannot_play(mixed_folder):
    for files in ([mixed_folder], sorted(mixed_folder.iterdir())):
        results, text = NppReplayCommand().run(*map(str, files))
        assert [result["outcome"] for result in results] == ["win", None, None, None]
        assert text.count("Skipped") == 3
    with pytest.raises(InputError, match="rocket launcher"):
        NppReplayCommand().run(str(mixed_folder / "2"))
    with pytest.raises(InputError, match="missing"):
        NppReplayCommand().run(str(mixed_folder), str(mixed_folder / "missing"))


def test_a_result_that_ignored_enemies_is_marked(mixed_folder):
    replayed = NppReplayCommand(ignore_unmodelled=True).run(str(mixed_folder / "1"), str(mixed_folder / "2"))
    solved = NppSolveCommand(ignore_unmodelled=True, seconds=NO_TIME).run(str(mixed_folder))
    assert [result["outcome"] for result in replayed[0]] == ["win", "win"]
    for results, text in (replayed, solved):
        assert [result["ignored"] for result in results[:2]] == [[], ["rocket_launcher"]]
        assert ["ignoring its rocket" in line for line in text.splitlines()[:2]] == [False, True]
