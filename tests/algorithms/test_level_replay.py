"""Evaluation takes a game's cases in turn, and level replay favours those that the agent loses."""

import numpy as np
import pytest

import playmill
from playmill import InputError, kit
from playmill.agents.baselines import RandomAgent
from playmill.evaluation.evaluate import evaluate_agent
from support import spec_of, trainer_for

CASES = 10


class Wait(kit.Record):
    case: kit.i32
    steps: kit.i32
    rng: kit.Rng


@kit.rule
def reset(state, tables):
    if state.case < 0:
        state.case = kit.below(state.rng, CASES)


@kit.rule
def step(state, tables, action, reward):
    """Only case 3 can be lost, by a coin."""
    state.steps += 1
    if state.steps < 9:
        return kit.ONGOING
    reward.score += state.case
    return kit.FAILURE if state.case == 3 and kit.below(state.rng, 2) else kit.SUCCESS


@kit.rule
def observe(state, tables, out):
    out.steps[0] = state.steps


def waiting(**more):
    parts = {"observation": {"steps": kit.Vector(1)}, "action": {"move": kit.Choice(2)}, "cases": CASES}
    return kit.Game(state=Wait, reset=reset, step=step, observe=observe, **parts | more)


@pytest.mark.parametrize("num_envs", [1, 7, 64])
def test_evaluation_takes_the_cases_in_turn(num_envs):
    assert (
        evaluate_agent(spec_of(waiting()), RandomAgent(), 30, seed=num_envs, num_envs=num_envs).episode_return.mean
        == 4.5
    )


def test_level_replay_favours_what_is_lost_and_stays_out_of_the_metrics():
    trainer = trainer_for(waiting(), focus=0.5, num_envs=512)
    successes = [trainer.iterate().get("episode/success", np.nan) for _ in range(30)]
    ordinary, focused = (trainer.envs.states.case.reshape(2, -1) == 3).mean(axis=1)
    assert ordinary < 0.2 < 0.6 < focused
    assert np.nanmean(successes) == pytest.approx(0.95, abs=0.01)


def test_a_run_with_level_replay_resumes_exactly(tmp_path):
    settings = {"focus": 0.5, "num_envs": 16, "num_steps": 5, "total_timesteps": 1600, "save_freq": 800, "quiet": True}
    whole = playmill.train(waiting(), out=tmp_path, **settings)
    min(tmp_path.glob("checkpoints/step-*")).replace(tmp_path / "checkpoints" / "latest.safetensors")
    assert playmill.resume(tmp_path, on=waiting(), quiet=True).weights_sha256 == whole.weights_sha256


def test_what_does_not_fit_is_refused(tmp_path):
    with pytest.raises(InputError, match="numbered cases"):
        playmill.train("cartpole", out=tmp_path, focus=0.5)
    with pytest.raises(InputError, match="same frame_skip"):
        playmill.train(waiting(training=lambda: waiting(frame_skip=2)), out=tmp_path)
