"""The commands `npp replay`, `npp solve` and `npp generate`."""

import gzip
import json
from dataclasses import replace

import pytest

from playmill import InputError
from playmill.cli.main import main
from playmill.games.npp.commands import NppGenerateCommand, NppReplayCommand, NppSolveCommand
from playmill.games.npp.files import read_levels
from playmill.games.npp.replay import replay_levels
from support.npp import hall, level_of, write_levels

NO_TIME = 1e-9  # seconds, for tests of `solve` that need no search


@pytest.fixture
def run_json(capsys):
    """Return a function that runs an `npp` command and returns its lines of JSON."""

    def run(*arguments):
        assert main(["npp", *map(str, arguments), "--json"]) == 0
        return list(map(json.loads, capsys.readouterr().out.splitlines()))

    return run


def solve(path, **options):
    """Return the results of `npp solve`, and its text."""
    outputs = list(NppSolveCommand(**options).run(str(path)))
    return [result for results, _ in outputs for result in results], "\n".join(text for _, text in outputs)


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


def test_generate_writes_replays_that_win(tmp_path):
    NppGenerateCommand(stage="jumps", count=2, replays=True).run(str(tmp_path / "new"))
    assert [result.outcome for result in replay_levels(read_levels(tmp_path / "new"))] == ["win", "win"]


@pytest.mark.slow
def test_solve_shortens_a_generated_solution_and_writes_it_as_a_replay(tmp_path, run_json):
    generated = run_json("generate", tmp_path / "new", "--stage=doors", "--count=2", "--replays")
    (solved,) = run_json("solve", tmp_path / "new", "--index=2", "--seconds=60", "--out", tmp_path / "a.replay")
    (replayed,) = run_json("replay", tmp_path / "a.replay")
    assert (replayed["gold"], replayed["score"]) == (solved["gold"], solved["score"])
    assert (replayed["outcome"], replayed["final_frame"]) == ("win", len(solved["inputs"]))
    assert solved["frames"] < 0.8 * generated[1]["frames"]


def test_solve_reports_a_level_that_cannot_be_won(tmp_path, run_json):
    (result,) = run_json("solve", write_levels(tmp_path / "walled", [level_of("n#se")]), "--seconds=0.05")
    assert (result["solved"], result["inputs"]) == (False, None)


@pytest.mark.slow
def test_solve_takes_an_episode_by_its_id_and_adds_up_its_scores(tmp_path):
    folder = write_levels(tmp_path / "levels", [replace(hall(length), number=624 + length) for length in range(7)])
    results, text = solve(folder, level="s-a-1")
    assert [(result["index"], result["id"]) for result in results] == [(2 + i, f"S-A-01-0{i}") for i in range(5)]
    assert f"S-A-01 add up to {sum(result['score'] for result in results) - 360:.3f}" in text


def test_solve_refuses_a_bad_choice_and_an_existing_output(mixed_folder):
    (mixed_folder / "a.replay").touch()
    for options, message in [
        ({"index": 5}, "index"),
        ({"index": 1, "level": "hall 1"}, "only one"),
        ({"level": "S-A-01-00"}, "no ids"),
        ({"index": 1, "out": str(mixed_folder / "a.replay")}, "already exists"),
    ]:
        with pytest.raises(InputError, match=message):
            solve(mixed_folder, **options)


def test_solve_skips_and_lists_what_it_cannot_play(mixed_folder):
    results, text = solve(mixed_folder, seconds=NO_TIME)
    assert [result["index"] for result in results] == [1, 2, 3, 4]
    assert [bool(result["skipped"]) for result in results] == [False, False, True, False]
    assert all(words in text for words in ("cut short", "Skipped 1"))
    results, _ = solve(mixed_folder, index=4, seconds=NO_TIME)
    assert results[0]["title"] == "hall 3"
    with pytest.raises(InputError, match="cut short"):
        solve(mixed_folder, index=3)


def test_replay_skips_and_lists_what_it_cannot_play(mixed_folder):
    for files in ([mixed_folder], sorted(mixed_folder.iterdir())):
        results, text = NppReplayCommand().run(*map(str, files))
        assert [result["outcome"] for result in results] == ["win", "death", None, None]
        assert text.count("Skipped") == 2
    with pytest.raises(InputError, match="cut short"):
        NppReplayCommand().run(str(mixed_folder / "3"))
    with pytest.raises(InputError, match="missing"):
        NppReplayCommand().run(str(mixed_folder), str(mixed_folder / "missing"))


def test_a_result_that_ignored_enemies_is_marked(mixed_folder):
    replayed = NppReplayCommand(ignore_unmodelled=True).run(str(mixed_folder / "1"), str(mixed_folder / "2"))
    solved = solve(mixed_folder, ignore_unmodelled=True, seconds=NO_TIME)
    assert [result["outcome"] for result in replayed[0]] == ["win", "win"]
    for results, text in (replayed, solved):
        assert [result["ignored"] for result in results[:2]] == [[], ["rocket_launcher"]]
        assert ["ignoring its rocket" in line for line in text.splitlines()[:2]] == [False, True]
