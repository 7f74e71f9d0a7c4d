"""Runs and trials of games that differ are never ranked by their own scores."""

import dataclasses

import pytest

import playmill
from playmill import InputError
from playmill.runs.checkpoint import encode_checkpoint, read_checkpoint
from support.editable import SMALL, TILL, write_till

WITH_COMMENT = f"# A comment\n{TILL}"
WITH_LARGER_PRIZE = TILL.replace("1.0", "100.0")


def train(folder, name, source=TILL, **settings):
    """Write the game's source, train on it in `folder / name`, and return the name of the game."""
    game = f"{write_till(folder / 'till.py', source)}:Till"
    playmill.train(game, out=folder / name, **SMALL | settings)
    return game


def overwrite_stored_game(run, **changes):
    latest = run / "checkpoints" / "latest.safetensors"
    checkpoint = read_checkpoint(latest)
    checkpoint.game = dataclasses.replace(checkpoint.game, **changes)
    latest.write_bytes(encode_checkpoint(checkpoint))


def test_runs_of_an_edited_game_are_refused_or_evaluated_on_one_source(tmp_path):
    train(tmp_path, "before")
    train(tmp_path, "commented", WITH_COMMENT, gamma=0.9)
    edited_game = train(tmp_path, "after", WITH_LARGER_PRIZE)
    assert list(playmill.compare(tmp_path / "before", tmp_path / "commented").differences) == ["gamma"]
    for function in (playmill.compare, playmill.report):
        with pytest.raises(InputError, match=r"different sources.*--on GAME"):
            function(tmp_path / "before", tmp_path / "after")
    comparison = playmill.compare(tmp_path / "before", tmp_path / "after", on=edited_game)
    assert [group.mean.mean for group in comparison.groups] == [100, 100]
    assert list(comparison.differences) == ["game source"]


@pytest.mark.parametrize(
    ("game", "changes", "is_evaluated_again"),
    [
        ("gym:CartPole-v1", {"source_sha256": "0" * 64}, True),
        ("gym:CartPole-v1", {"source_sha256": None}, True),
        ("cartpole", {"version": 0}, True),
        ("cartpole", {"source_sha256": "0" * 64}, False),
        ("cartpole", {"source_sha256": None}, False),
    ],
)
def test_runs_of_an_installed_game_are_evaluated_again_if_it_may_have_changed(
    tmp_path, game, changes, is_evaluated_again
):
    first = playmill.train(game, out=tmp_path / "first", **SMALL)
    second = playmill.train(game, out=tmp_path / "second", exp_name="second", **SMALL)
    overwrite_stored_game(first.run, **changes)
    true_score = second.evaluation.episode_return.mean
    result_file = first.run / "result.json"
    result_file.write_text(result_file.read_text().replace(f'"mean": {true_score}', '"mean": 1e6'))
    assert playmill.compare(first.run).groups[0].mean.mean == 1e6

    comparison = playmill.compare(first.run, second.run)
    first_score = true_score if is_evaluated_again else 1e6
    assert sorted(group.mean.mean for group in comparison.groups) == [true_score, first_score]
    assert any("played again" in note for note in comparison.notes) == is_evaluated_again


@pytest.mark.slow
def test_a_game_setting_that_raises_the_reward_wins_nothing(tmp_path):
    train(tmp_path, "plain", seeds=3)
    game = train(tmp_path, "generous", seeds=3, game_settings={"bonus": 50})
    comparison = playmill.compare(tmp_path / "plain", tmp_path / "generous")
    assert comparison.winner is None
    assert "--game.bonus VALUE" in comparison.pairs[0].reason
    comparison = playmill.compare(tmp_path / "plain", tmp_path / "generous", on=game, game_settings={"bonus": 2})
    assert [group.mean.mean for group in comparison.groups] == [3, 3]


@pytest.mark.slow
def test_a_sweep_refuses_a_changed_source_and_spares_an_edited_config(tmp_path):
    out = tmp_path / "u{a} top10% [b] %41#c"  # has characters with a meaning in URLs and format strings
    settings = {name: value for name, value in SMALL.items() if name not in ("quiet", "final_episodes")}
    settings |= {"out": out, "ranges": ["gamma=0.9..1"], "trials": 1, "retest_seeds": 0, "jobs": 1, "episodes": 4}

    def sweep(source):
        return playmill.sweep(f"{write_till(tmp_path / 'till.py', source)}:Till", **settings)

    config = sweep(TILL).config
    assert [path.name for path in tmp_path.iterdir() if path.is_dir()] == [out.name]
    assert (out / "study.db").is_file()
    assert sweep(WITH_COMMENT).trials["complete"] == 1
    with pytest.raises(InputError, match="source has changed"):
        sweep(WITH_LARGER_PRIZE)

    config.write_text("gamma = 0.5\n")
    with pytest.raises(InputError, match="not as the sweep wrote it"):
        sweep(TILL)
    assert config.read_text() == "gamma = 0.5\n"
