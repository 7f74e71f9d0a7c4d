"""Runs and trials of different games are never ranked by their own scores."""

import dataclasses

import pytest

import playmill
from playmill import InputError
from playmill.runs.checkpoint import encode_checkpoint, read_checkpoint
from support.editable import SMALL, TILL, write_till


def train(folder, name, text=TILL, **settings):
    game = f"{write_till(folder / 'till.py', text)}:Till"
    playmill.train(game, out=folder / name, seeds=3, **SMALL | settings)
    return game


def record_source(run, digest):
    latest = run / "checkpoints" / "latest.safetensors"
    checkpoint = read_checkpoint(latest)
    checkpoint.game = dataclasses.replace(checkpoint.game, source_sha256=digest)
    latest.write_bytes(encode_checkpoint(checkpoint))


def test_runs_of_an_edited_game_are_refused_or_played_on_one_source(tmp_path):
    train(tmp_path, "before")
    train(tmp_path, "reworded", f"# A remark\n{TILL}", gamma=0.9)
    edited = train(tmp_path, "after", TILL.replace("1.0", "100.0"))
    assert list(playmill.compare(tmp_path / "before", tmp_path / "reworded").differences) == ["gamma"]
    for function in (playmill.compare, playmill.report):
        with pytest.raises(InputError, match=r"different sources.*--on GAME"):
            function(tmp_path / "before", tmp_path / "after")
    found = playmill.compare(tmp_path / "before", tmp_path / "after", on=edited)
    assert ([group.mean.mean for group in found.groups], found.winner) == ([100, 100], None)
    assert list(found.differences) == ["game source"]


@pytest.mark.parametrize("digest", ["0" * 64, None])
def test_an_installed_game_is_played_again_by_itself(tmp_path, digest):
    first, second = (playmill.train("cartpole", out=tmp_path / name, **SMALL) for name in "ab")
    record_source(first.run, digest)
    result = first.run / "result.json"
    true_score = second.evaluation.episode_return.mean
    result.write_text(result.read_text().replace(f'"mean": {true_score}', '"mean": 1e6'))
    assert playmill.compare(first.run).groups[0].mean.mean == 1e6
    found = playmill.compare(first.run, second.run)
    assert [group.mean.mean for group in found.groups] == [true_score, true_score]
    assert "played again" in found.notes[0]


def test_a_game_that_pays_more_by_a_setting_wins_nothing(tmp_path):
    train(tmp_path, "plain")
    game = train(tmp_path, "generous", game_settings={"bonus": 50})
    found = playmill.compare(tmp_path / "plain", tmp_path / "generous")
    assert (found.winner, "--game.bonus VALUE" in found.pairs[0].reason) == (None, True)
    found = playmill.compare(tmp_path / "plain", tmp_path / "generous", on=game, game_settings={"bonus": 2})
    assert [group.mean.mean for group in found.groups] == [3, 3]


def test_a_sweep_in_an_odd_folder_keeps_to_its_source_and_spares_an_edited_winner(tmp_path):
    out = tmp_path / "u{a} top10% [b] %41#c"
    settings = {name: value for name, value in SMALL.items() if name not in ("quiet", "final_episodes")}
    settings |= {"out": out, "ranges": ["gamma=0.9..1"], "trials": 1, "retest_seeds": 0, "jobs": 1, "episodes": 4}

    def sweep(text):
        return playmill.sweep(f"{write_till(tmp_path / 'till.py', text)}:Till", **settings)

    winner = sweep(TILL).config
    assert sorted(each.name for each in tmp_path.iterdir() if each.is_dir()) == [out.name]
    assert (out / "study.db").is_file()
    assert sweep(f"# A remark\n{TILL}").trials["complete"] == 1
    with pytest.raises(InputError, match="source has changed"):
        sweep(TILL.replace("1.0", "100.0"))
    winner.write_text("gamma = 0.5\n")
    with pytest.raises(InputError, match="not as the sweep wrote it"):
        sweep(TILL)
    assert winner.read_text() == "gamma = 0.5\n"
