"""The `VecEnv` interface, mostly on compiled games."""

import dataclasses
import re

import numpy as np
import pytest
from scipy import stats

import zoo
from playmill import GameError, kit
from playmill.envs.make_env import make_vec_env
from playmill.envs.runtime import Runtime
from playmill.envs.simulator import Simulator
from playmill.utils.seeding import Purpose, derive_seeds
from support import build, probe, spec_of, started
from support.games import Breaks, everything, faulty


def five_step_spec(kind):
    """Return a compiled game or a Python env whose episodes are truncated after five steps."""
    if kind == "compiled":
        return spec_of(dataclasses.replace(probe("corridor"), max_steps=5))
    return build(zoo.Walk)


def first_legal_actions(envs):
    envs.actions[:] = 0
    return envs.compute_mask(0).argmax(axis=1)


@pytest.mark.parametrize("kind", ["compiled", "python"])
def test_both_kinds_of_env_reset_step_and_report_alike(kind):
    spec = five_step_spec(kind)
    with make_vec_env(spec, 4, Runtime(workers=0)) as envs:
        assert isinstance(envs, Simulator) == spec.can_snapshot == (kind == "compiled")
        envs.reset(derive_seeds(0, Purpose.TRAINING, 4))
        assert envs.observations.shape == (4, spec.observation_layout.size)
        for step in range(1, 6):
            envs.step(first_legal_actions(envs))
            assert envs.truncated.tolist() == envs.dones.tolist() == [step == 5] * 4
            assert not envs.terminated.any()
        totals = envs.take_totals(slice(3))
        assert (totals.episodes, totals.lengths) == (3, 15)
        assert envs.take_totals().episodes == 0


def test_a_python_env_reports_weighted_rewards_terminations_and_successes():
    with make_vec_env(build(zoo.Staged), 32, Runtime(workers=0)) as envs:
        envs.set_stages(0)
        envs.set_reward_weights({"reward": 3.0})
        envs.reset(derive_seeds(0, Purpose.TRAINING, 32))
        doors = envs.observations[:, 0].copy()
        assert set(doors) == {0, 1}
        envs.step({"action": 1})
        assert envs.terminated.all()
        assert np.array_equal(envs.successes, doors == 1)
        assert np.array_equal(envs.channel_rewards[:, 0], doors)
        assert np.array_equal(envs.rewards, 3 * doors)


def test_an_agent_can_follow_masks_that_depend_on_earlier_slots():
    envs = started(probe("verbs"))
    envs.sample_actions()
    actions = envs.actions.copy()
    masks = envs.masks.copy()
    assert len(np.unique(masks, axis=0)) > 1

    envs.actions[:] = 0
    envs.masks[:] = False
    slot_masks = []
    for slot in range(actions.shape[1]):
        slot_masks.append(envs.compute_mask(slot).copy())
        envs.actions[:, slot] = actions[:, slot]
    assert np.array_equal(np.hstack(slot_masks), masks)


def test_a_final_observation_is_kept_apart_from_the_next_first_one():
    envs = started(probe("corridor"))
    for _ in range(24):
        envs.scripted_actions()
        envs.step()
    assert (envs.outcomes == kit.SUCCESS).all()
    assert (envs.final_observations == 1).all()
    assert (envs.observations == 0).all()
    totals = envs.take_totals()
    assert (totals.episodes, totals.successes, totals.lengths) == (64, 64, 64 * 24)


def test_an_ending_beats_the_step_limit():
    for limit, ending in ((24, kit.SUCCESS), (23, kit.CUTOFF)):
        envs = started(dataclasses.replace(probe("corridor"), max_steps=limit))
        for _ in range(limit):
            envs.scripted_actions()
            envs.step()
        assert (envs.outcomes == ending).all()


@pytest.mark.parametrize(("limit", "reward", "last_potential"), [(28, 0.9**23, 0.0), (10, 0.0, 10 / 24 - 1)])
def test_shaping_telescopes_and_stays_out_of_the_return(limit, reward, last_potential):
    envs = started(dataclasses.replace(probe("corridor"), max_steps=limit), 1, discount=0.9)
    steps, shaped = min(limit, 24), 0.0
    for step in range(steps):
        envs.scripted_actions()
        envs.step()
        shaped += 0.9**step * envs.rewards[0]
    assert shaped == pytest.approx(reward + 0.9**steps * last_potential + 1, abs=1e-6)
    assert envs.take_totals().channels["score"] == (reward > 0)


def test_channels_are_weighted_for_training_and_raw_in_results():
    envs = started(everything())
    envs.play_randomly(1)
    assert envs.rewards == pytest.approx(envs.channel_rewards[:, 0] + 0.25)
    envs.play_randomly(30)
    totals = envs.take_totals()
    assert totals.channels["extra"] == totals.lengths > 0


def test_frame_skip_holds_an_action_and_stops_at_the_end():
    plain, skipping = started(build("cartpole")), started(build("cartpole", frame_skip=3, max_steps=4))
    for _ in range(3):
        plain.step()
    skipping.step()
    assert np.array_equal(plain.observations, skipping.observations)
    assert (skipping.rewards == 3).all()
    skipping.step()
    assert (skipping.rewards == 1).all()


def test_fields_land_in_their_columns():
    envs = started(everything())
    fields = {block.name: envs.observations[:, columns] for block, columns in envs.spec.observation_layout}
    assert (fields["picture"] == [0] * 8 + [255] + [0] * 3).all()
    assert (fields["web_ends"] == [0, 1]).all()
    assert np.array_equal(fields["things"][:, 1::2] > 0, fields["things_present"] == 1)


def test_random_play_is_uniform_over_what_is_legal():
    envs = started(everything(), 20_000)
    envs.sample_actions()
    counts, legal = np.bincount(envs.actions[:, 0], minlength=37), envs.masks[0, :37]
    assert not counts[~legal].any()
    assert stats.chisquare(counts[legal]).pvalue > 1e-3
    stick, used = envs.real_actions[:, 4], envs.masks[:, 43]
    assert stats.kstest(stick[used], stats.uniform(-1, 4).cdf).pvalue > 1e-3
    assert (stick[~used] == 1).all()
    assert stats.kstest(envs.real_actions[envs.masks[:, 48], 7], "norm").pvalue > 1e-3


@pytest.mark.parametrize(
    ("fault", "step", "words"),
    [
        ("observation", 3, "the observation field sight[1] is nan"),
        ("id", 3, "name[0] is 4, but its ids run from 0 to 3"),
        ("reward", 3, "the reward channel 'bonus' is inf"),
        ("potential", 3, "the potential makes the reward nan"),
        ("metric", 5, "the metric 'style' is nan"),
        ("mask", 3, "the mask of 'move' is empty"),
        ("ending", 3, "`step` returned 7"),
        ("script", 3, "chose 9 for 'move'"),
        ("raises", 2, "the `step` rule raised"),
    ],
)
def test_a_fault_names_the_env_step_and_field(fault, step, words):
    envs = started(faulty(Breaks(fault)), 300, threads=2, seed=3)
    culprit = int(np.argmax(envs.states.doomed))
    assert culprit > 0

    def play():
        for _ in range(5):
            envs.scripted_actions()
            envs.step()

    with pytest.raises(GameError, match=f"Env {culprit}, at step {step} .*{re.escape(words)}"):
        play()


def test_an_empty_mask_in_a_final_state_does_no_harm():
    envs = started(faulty(Breaks()))
    envs.play_randomly(20)
    assert envs.take_totals().successes == 4 * 64


@kit.rule
def skip_by_verb(state, tables, action, slot, mask):
    if slot == 1 and action.verb:
        return 3 if action.verb == 1 else 99
    mask[0] = slot in (0, 3)
    return None


@kit.rule
def pay_nothing(state, tables, action, reward):
    return kit.ONGOING


@pytest.mark.parametrize("mode", ["compiled", "plain"])
def test_legal_can_skip_slots(mode):
    parts = {"verb": kit.Choice(3), "cards": kit.Switches(2), "aim": kit.Real(2, 4), "last": kit.Choice(2)}
    game = dataclasses.replace(probe("bandit"), action=parts, legal=skip_by_verb, step=pay_nothing, scripted=None)
    envs = started(game, 65, mode=mode)  # the second tile's one env skips alone
    for _ in range(8):
        envs.sample_actions()
        for action, masks in zip(envs.action_records, envs.masks, strict=True):
            verb = action["verb"]
            assert masks[3:].tolist() == [verb > 0, verb == 0] * 2 + [verb < 2, verb == 2, verb < 2]
            assert (action["cards"].tolist(), action["last"], action["aim"] == 3) == (
                [verb == 0] * 2,
                verb < 2,
                verb == 2,
            )
