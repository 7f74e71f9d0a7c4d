"""A run's evaluations: the baselines, the verdict and the diagnosis at its end, and the envs that they may open."""

import threading

import gymnasium
import pytest
from gymnasium import spaces

import playmill
from playmill.ui.text import describe_seeds, describe_training
from support import metric_rows
from support.planted import Corridor, Lottery

ENV = {"total_timesteps": 10_000, "num_envs": 32, "num_steps": 16, "workers": 0, "threads": 1, "quiet": True}


class Combination(gymnasium.Env):
    """Two of four buttons, which are not shown, must each be pressed. A greedy agent presses one for ever."""

    observation_space = spaces.Discrete(1)
    action_space = spaces.Discrete(4)

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.left = {0, 1}
        self.steps = 0
        return 0, {}

    def step(self, action):
        self.left.discard(int(action))
        self.steps += 1
        return 0, -1.0, not self.left, self.steps == 30, {"is_success": not self.left}


def test_a_policy_that_only_works_sampled_is_shown_both_ways(tmp_path):
    result = playmill.train(Combination, out=tmp_path, **ENV)
    assert (result.evaluation.success.mean, result.evaluation.sampled.success.mean) == (0, 1)
    assert result.to_json()["diagnosis"]["kind"] == "greedy-gap"
    text = describe_training(result)
    assert ["greedy", "sampled", "random"] in [line.split() for line in text.splitlines()]
    assert "beats random play, but only when it samples" in text
    assert playmill.evaluate(tmp_path, on=Combination, episodes=100) == result.evaluation


def test_a_healthy_run_beats_random_play_and_has_no_diagnosis(tmp_path):
    result = playmill.train("cartpole", out=tmp_path, threads=1, quiet=True)
    assert (result.evaluation.beats_random, result.diagnosis) == (True, None)
    assert describe_training(result).endswith("The agent beats random play.")


def test_a_run_that_learned_nothing_says_so(tmp_path):
    settings = ENV | {"total_timesteps": 1024, "game_settings": {"prize": 1.0, "odds": 1.0}}
    results = playmill.train(Lottery, out=tmp_path, seeds=2, **settings)
    assert results[0].to_json()["eval"]["beats_random"] is False
    assert "not clearly better than random play.\nWarning (no-reward)" in describe_training(results[0])
    assert describe_seeds(results).count("not clearly") == 2


def test_a_higher_return_with_fewer_successes_is_called_a_hack(tmp_path):
    assert playmill.train(Corridor, out=tmp_path, **ENV).diagnosis.kind == "reward-hack"


def test_a_cost_that_the_cap_cut_short_does_not_beat_a_whole_one():
    whole = playmill.evaluate("poe2@scripted", episodes=200)
    cut = playmill.evaluate("poe2@scripted", episodes=200, max_steps=3)
    assert cut.episode_return.exceeds(whole.episode_return)
    assert (cut.beats(whole), whole.beats(cut)) == (False, True)


class Counted(Corridor):
    open_now = 0
    most_open = 0

    def __init__(self):
        super().__init__(back=1.0)
        Counted.open_now += 1
        Counted.most_open = max(Counted.most_open, Counted.open_now)

    def close(self):
        Counted.open_now -= 1


@pytest.mark.parametrize("num_envs", [pytest.param(1, marks=pytest.mark.slow), 3])
def test_nothing_opens_more_envs_than_the_run_was_given(tmp_path, num_envs):
    Counted.most_open = 0
    settings = ENV | {"num_envs": num_envs, "total_timesteps": 600, "eval_episodes": 10, "final_episodes": 10}
    playmill.train(Counted, out=tmp_path, eval_freq=200, **settings)
    playmill.resume(tmp_path, on=Counted, total_timesteps=700, quiet=True)
    playmill.evaluate(tmp_path, on=Counted, episodes=10, workers=0)
    playmill.audit(tmp_path, on=Counted, episodes=20, workers=0)
    assert (Counted.most_open, Counted.open_now) == (num_envs, 0)
    assert sum("eval/return" in row for row in metric_rows(tmp_path)) >= 3


def test_frequent_evaluation_on_the_training_envs_lets_their_episodes_end(tmp_path):
    settings = ENV | {"num_envs": 2, "num_steps": 4, "total_timesteps": 200, "eval_episodes": 2, "final_episodes": 0}
    playmill.train("gym:MountainCar-v0", game_settings={"max_episode_steps": 20}, out=tmp_path, eval_freq=8, **settings)
    assert sum(row["episode/count"] for row in metric_rows(tmp_path)) == 10


def test_a_short_run_of_an_env_that_cannot_be_copied_gets_many_updates(tmp_path):
    env = Corridor(back=1.0)
    env.lock = threading.Lock()
    playmill.train(env, out=tmp_path, total_timesteps=2000, final_episodes=0, threads=1, quiet=True)
    assert len(metric_rows(tmp_path)) >= 30
