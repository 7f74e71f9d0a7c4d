"""Lookahead by rollouts: as an agent, and for ranking given actions."""

import dataclasses

import pytest

import playmill
from playmill import InputError, kit
from playmill.agents.baselines import RandomAgent
from playmill.agents.policy_agent import PolicyAgent
from playmill.envs.runtime import Runtime
from playmill.evaluation.evaluate import evaluate_agent, evaluate_with_baselines
from playmill.search.lookahead import LookaheadAgent, LookaheadSettings
from support import build, command_json, spec_of, trainer_for
from support.attempts import BEST_RETURN, attempts
from support.levels import level_game, toss
from support.locks import DEPTH, lock


def test_the_result_does_not_depend_on_the_number_of_envs_or_threads():
    spec = spec_of(build("poe2"))
    policy = PolicyAgent(trainer_for(spec).model)
    agent = LookaheadAgent(policy, LookaheadSettings(search_steps=500, search_depth=3))
    alone = evaluate_with_baselines(spec, agent, 5, 1, max_steps=12, num_envs=1, runtime=Runtime(threads=2))
    together = evaluate_agent(spec, agent, 5, 1, max_steps=12, runtime=Runtime(threads=3))
    assert (alone.metrics, alone.actions) == (together.metrics, together.actions)
    assert alone.actions != evaluate_agent(spec, policy, 5, 1, max_steps=12).actions
    assert (alone.mode, alone.scripted.mode) == ("search", "scripted")


@pytest.mark.parametrize("probe", ["bandit", "verbs"])
def test_search_improves_on_random_play_with_any_kind_of_action(probe):
    options = {"game_settings": {"probe": probe}, "episodes": 100}
    alone = playmill.evaluate("probes@random", **options)
    searching = playmill.evaluate("probes@random", search=True, **options)
    assert searching.episode_return.low > alone.episode_return.high


def test_search_is_refused_until_the_game_says_what_is_hidden_and_then_cannot_peek():
    game = level_game([1], needs_coin=True, cases=0)
    agent = LookaheadAgent(RandomAgent(), LookaheadSettings(search_steps=200))
    with pytest.raises(InputError, match=r"resample_hidden.*perfect_information"):
        evaluate_agent(spec_of(game), agent, 10, 1)
    with pytest.raises(InputError, match=r"resample_hidden.*perfect_information"):
        playmill.ActionRanker("probes@random", on=game)
    fair = evaluate_agent(spec_of(dataclasses.replace(game, resample_hidden=toss)), agent, 200, 1)
    assert fair.success.low < 0.5 < fair.success.high


@pytest.mark.slow
def test_the_command_line_searches_too():
    flags = ["--search", "--search-steps=200", "--search-depth=3", "--episodes=2", "--max-steps=5"]
    assert command_json("eval", "cartpole@random", *flags)["mode"] == "search"


@pytest.mark.slow
def test_the_viewer_searches_too(tmp_path):
    watched = playmill.watch("cartpole@random", video=tmp_path / "a.gif", seconds=1.5, search=True, search_steps=1)
    assert watched.episodes == 0  # random play alone drops the pole within about 20 steps
    assert watched.steps > 60


@pytest.mark.parametrize(
    ("policy", "options", "message"),
    [
        ("gym:CartPole-v1@random", {"search": True}, "compiled game"),
        ("cartpole@random", {"search_steps": 5}, "Add --search"),
        ("cartpole@random", {"search": True, "search_depth": 0}, "search-depth"),
    ],
)
def test_bad_search_options_are_refused(policy, options, message):
    with pytest.raises(InputError, match=message):
        playmill.evaluate(policy, episodes=2, **options)


@pytest.fixture(scope="module")
def ranker():
    return playmill.ActionRanker("probes@scripted", on=lock(perfect_information=True))


def test_actions_are_ranked_in_the_given_position(ranker):
    env = kit.SingleEnv(ranker.game, ["reset"])
    env.reset()
    env.state.opened = DEPTH - 3
    for digit in (1, 3):
        env.state.digit = digit
        best, *others = ranker.rank(env, [0, 1, 2, 3], steps=6000)
        assert (best.index, best.success.mean) == (digit, 1)
        assert [each.success.mean for each in others] == [0, 0, 0]
    assert env.state.opened == DEPTH - 3


def test_actions_are_ranked_by_their_return(ranker):
    env = kit.SingleEnv(ranker.game, ["reset"])
    env.reset()
    env.state.opened = DEPTH - 3
    env.state.digit = 2
    best, *others = ranker.rank_by_return(env, [0, 1, 2], steps=6000, rollouts=50)
    assert (best.index, best.episode_return.mean) == (2, 1)
    assert [each.episode_return.mean for each in others] == [0, 0]


def test_a_return_is_measured_to_the_end_of_the_episode():
    ranker = playmill.ActionRanker("probes@scripted", on=dataclasses.replace(attempts(), scripted=always_dear))
    env = kit.SingleEnv(ranker.game, ["reset"])
    env.reset()
    (best,) = ranker.rank_by_return(env, [1], rollouts=4000)
    assert (best.capped, len(best.returns)) == (0, 4000)
    assert best.episode_return.low < BEST_RETURN < best.episode_return.high
    assert ranker.rank_by_return(env, [1], rollouts=100, max_steps=5)[0].capped > 80


@kit.rule
def always_dear(state, tables, action):
    action.attempt = 1


def test_an_action_that_may_not_be_best_is_put_level_with_the_best(ranker):
    env = kit.SingleEnv(ranker.game, ["reset"])
    env.reset()
    env.state.opened = DEPTH - 3
    env.state.digit = 3
    ranked = ranker.rank(env, [0, 3], steps=2000, contenders=1)
    assert [(each.index, each.success.mean, each.is_close) for each in ranked] == [(0, 0, False), (1, 0, True)]
    with pytest.raises(InputError, match="needs a policy with a critic"):
        ranker.rank(env, [0, 3], depth=2)


@pytest.mark.parametrize(("actions", "message"), [([], "one or more"), ([[0, 1]], "shape"), ([5], "from 0 to 4")])
def test_malformed_actions_are_not_ranked(ranker, actions, message):
    with pytest.raises(InputError, match=message):
        ranker.rank(kit.SingleEnv(ranker.game, ["reset"]), actions)
