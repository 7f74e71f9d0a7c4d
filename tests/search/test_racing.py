"""Search in games of chance."""

import numpy as np
import pytest

import playmill
from playmill import InputError
from playmill.search.elimination import successive_elimination
from support import command_json


def arms(means, own_noise=1.0, shared_noise=0.0):
    def play(which, seeds):
        draws = np.array([np.random.default_rng(seed).normal(size=len(means) + 1) for seed in seeds.tolist()])
        luck = own_noise * draws[np.arange(len(which)), which] + shared_noise * draws[:, -1]
        return np.array(means)[which] + luck, len(which)

    return play


def test_shared_luck_cancels_and_poor_actions_drop_out_early():
    result = successive_elimination(arms([0, -5, 0.3, 0.29], shared_noise=1000), 4, 64, 1500, np.random.default_rng(0))
    met = list(map(len, result.returns))
    assert result.best in (2, 3)
    assert met[1] == 16
    assert met[result.best] > 100
    assert sum(met) <= 1500 + 32


def test_the_first_action_stays_unless_another_shows_itself_better():
    winners = [
        successive_elimination(arms([0.0, 0.0]), 2, 32, 32, np.random.default_rng(seed)).best for seed in range(200)
    ]
    assert 0.02 < np.mean(winners) < 0.15
    assert successive_elimination(arms([1.0, 1.0, 1.0], own_noise=0), 3, 32, 999, np.random.default_rng(0)).best == 0


@pytest.fixture(scope="module")
def half_trained(tmp_path_factory):
    out = tmp_path_factory.mktemp("run")
    playmill.train("poe2", out=out, total_timesteps=100_000, final_episodes=0, threads=1, quiet=True)
    return out


def test_the_result_depends_on_no_number_of_games_or_threads(half_trained):
    options = {"episodes": 5, "max_steps": 12, "search": True, "search_depth": 3, "search_steps": 500}
    one = playmill.evaluate(half_trained, num_envs=1, threads=2, **options).to_json()
    flags = [f"--{name.replace('_', '-')}={value}" for name, value in options.items() if name != "search"]
    assert command_json("eval", half_trained, "--search", "--threads=3", *flags)["metrics"] == one["metrics"]
    assert (one["mode"], one["scripted"]["mode"]) == ("search", "scripted")
    assert one["metrics"] != playmill.evaluate(half_trained, episodes=5, max_steps=12).to_json()["metrics"]


@pytest.mark.parametrize("probe", ["bandit", "verbs"])
def test_search_improves_on_random_play_with_any_kind_of_action(probe):
    options = {"game_settings": {"probe": probe}, "episodes": 100}
    alone, searching = (playmill.evaluate("probes@random", search=each, **options) for each in (False, True))
    assert searching.episode_return.low > alone.episode_return.high


def test_it_is_watched(tmp_path):
    watched = playmill.watch("cartpole@random", video=tmp_path / "a.gif", seconds=1.5, search=True, search_steps=1)
    assert (watched.episodes, watched.steps > 60) == (0, True)


@pytest.mark.parametrize(
    ("policy", "options", "message"),
    [
        ("gym:CartPole-v1@random", {"search": True}, "compiled game"),
        ("cartpole@random", {"search_steps": 5}, "Add --search"),
        ("cartpole@random", {"search": True, "search_depth": 0}, "search-depth"),
    ],
)
def test_bad_input(policy, options, message):
    with pytest.raises(InputError, match=message):
        playmill.evaluate(policy, episodes=2, **options)
