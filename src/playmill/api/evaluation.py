"""Evaluate a policy, and audit its game's reward."""

from collections.abc import Mapping
from typing import Any

from playmill.algorithms.world_model.stored import model_to_search_in
from playmill.api.arguments import MAX_COUNT, converts_arguments
from playmill.diagnostics.audit.audit import MIN_EPISODES, Audit, audit_episodes, audit_policy, audit_step_cap
from playmill.envs.runtime import DEFAULT_ENV_TIMEOUT, Runtime, check_memory
from playmill.envs.sources import GameLike, GameSource
from playmill.envs.spec import EnvSpec
from playmill.errors import InputError
from playmill.evaluation.episodes import MAX_EPISODES
from playmill.evaluation.evaluate import evaluate_with_baselines
from playmill.evaluation.result import Evaluation
from playmill.evaluation.traces import TraceRecorder
from playmill.nn.user_module import ArchitectureLike
from playmill.runs.policy_source import PolicyLike, PolicySource, find_opponent, find_policy
from playmill.search.choice import with_search
from playmill.training.config import Config
from playmill.training.load_config import load_layers, training_values
from playmill.utils.settings import build_settings, check_range

_NUMBERS_PER_EPISODE = 16  # its seed, its results and the copies that the statistics make, besides its reward channels
_BYTES_PER_NUMBER = 8


@converts_arguments
def evaluate(
    policy: PolicyLike,
    *,
    on: GameLike | None = None,
    architecture: ArchitectureLike | None = None,
    game_settings: Mapping[str, Any] | None = None,
    episodes: int = 1000,
    seed: int = 1,
    sample: bool | None = None,
    opponent: PolicyLike | None = None,
    search: bool = False,
    search_steps: int | None = None,
    search_depth: int | None = None,
    max_steps: int | None = None,
    num_envs: int | None = None,
    threads: int | None = None,
    workers: int | None = None,
    env_timeout: float | None = DEFAULT_ENV_TIMEOUT,
    debug: bool = False,
) -> Evaluation:
    """Evaluate a policy on episodes that training never saw, beside random play and the game's scripted agent.

    Args:
        policy: A run folder, a checkpoint file, or "GAME@random", "GAME@scripted", "GAME@optimal" or "GAME@trained".
            It may also be a loaded `Policy`, or a function from one observation to an action, which needs `on`.
        on: The game to play. The default is the one that the policy was trained on, if that is an installed game or
            you trained it here.
        architecture: The network's class or FILE.py:NAME, if it is a module that you did not train with here.
        game_settings: Changes to the game's settings from those of training.
        episodes: The number of episodes to play.
        seed: The seed that picks the episodes. No seed gives episodes that training saw.
        sample: Sample actions as in training, in place of taking the greedy action. By default, a policy samples only
            against opponents that could exploit it, in a game with hidden information or simultaneous moves.
        opponent: Who plays the other seats of a game for several players: "random", which is the default, "scripted",
            or any policy.
        search: Before each step, try the likeliest actions in copies of the game whose hidden state is resampled.
            In a game for two players, use tree search. For a Python env, plan in the policy's world model.
        search_steps: Roughly how many steps search may simulate for each decision. The game sets the default.
        search_depth: How many steps search looks ahead before it asks the critic. The game sets the default.
        max_steps: Stop an episode after this many steps and report it as capped. The default is the game's own limit,
            or at least 10,000 if it has none.
        num_envs: The number of parallel envs, which does not affect the result. By default, no more Python envs are
            opened than the run had.
        threads: The number of threads, which does not affect the result. The default is one for each core.
        workers: The number of worker processes that step a Python env, where 0 steps it in this process.
        env_timeout: The seconds that a Python env may take to start, reset or step before it counts as hung.
        debug: Make breakpoints work: run a game's rules as plain Python, or a Python env in this process and without
            a time limit.

    Returns:
        The return, length, success rate and the game's metrics, each with its 95% interval. In a game with levels,
        `by_level` has the result on each.

    Raises:
        InputError: There is no such policy, or the game does not fit it.
        GameError: The game broke its contract, for example with a NaN or an empty action mask.

    Example:
        ```python
        evaluation = playmill.evaluate("runs/pole", episodes=500, game_settings={"max_steps": 1000})
        print(evaluation.success.mean, evaluation.success.low, evaluation.success.high)
        ```
    """
    check_range("episodes", episodes, 1, MAX_EPISODES)
    _check_play_options(seed, max_steps, num_envs)
    runtime = Runtime.of(threads, workers, env_timeout, debug)

    policy_source = find_policy(policy, architecture)
    game = policy_source.open_game(on, game_settings or {})
    game.limit_num_envs(num_envs)
    bytes_per_episode = _BYTES_PER_NUMBER * (_NUMBERS_PER_EPISODE + len(game.rewards))
    check_memory(episodes * bytes_per_episode, "Lower episodes.")
    check_memory(min(num_envs or 0, episodes) * game.bytes_per_env, "Lower num-envs.")
    lookahead = policy_source.lookahead_settings(search, search_steps, search_depth)
    world_model = model_to_search_in(policy_source.checkpoint, game) if search else None
    agent = with_search(policy_source.agent_in(game, sample), game, lookahead, world_model=world_model)
    others = None if opponent is None else find_opponent(opponent, game)
    return evaluate_with_baselines(
        game,
        agent,
        episodes,
        seed,
        max_steps=max_steps,
        num_envs=num_envs,
        runtime=runtime,
        opponent=others,
        by_level=True,
    )


@converts_arguments
def audit(
    policy: PolicyLike,
    *,
    on: GameLike | None = None,
    architecture: ArchitectureLike | None = None,
    game_settings: Mapping[str, Any] | None = None,
    episodes: int | None = None,
    seed: int = 1,
    max_steps: int | None = None,
    gamma: float | None = None,
    reward_weights: Mapping[str, float] | None = None,
    num_envs: int | None = None,
    threads: int | None = None,
    workers: int | None = None,
    env_timeout: float | None = DEFAULT_ENV_TIMEOUT,
) -> Audit:
    """Play a policy and the game's baselines, and look for reward hacking that happens or that would pay.

    Args:
        policy: A run folder, a checkpoint file, or "GAME@random", "GAME@scripted", "GAME@optimal" or "GAME@trained".
            It may also be a loaded `Policy`, or a function from one observation to an action, which needs `on`.
        on: The game to play. The default is the one that the policy was trained on, if that is an installed game or
            you trained it here.
        architecture: The network's class or FILE.py:NAME, if it is a module that you did not train with here.
        game_settings: Changes to the game's settings from those of training.
        episodes: The number of episodes that each agent plays. The default is 256, or fewer if they are very long.
        seed: The seed that picks the episodes. An evaluation with this seed plays the same ones.
        max_steps: Stop an episode after this many steps. The default is the game's own limit up to 5,000. Without a
            limit it is 2,000, or as long as the episodes that training saw.
        gamma: The discount factor to judge by. The default is that of the policy's training, or else of the preset.
        reward_weights: Weights of reward channels that replace those of training, each as NAME=WEIGHT.
        num_envs: The largest number of copies of a Python env to open at once. The default is as many as the run had.
        threads: The number of threads, which does not affect the result. The default is one for each core.
        workers: The number of worker processes that step a Python env, where 0 steps it in this process.
        env_timeout: The seconds that a Python env may take to start, reset or step before it counts as hung.

    Returns:
        The findings, each with a severity and an episode that shows it.

    Raises:
        InputError: There is no such policy, or the game does not fit it.

    Example:
        ```python
        for finding in playmill.audit("runs/pole").findings:
            print(finding.severity, finding.message)
        ```
    """
    check_range("episodes", episodes, MIN_EPISODES, MAX_EPISODES)
    check_range("gamma", gamma, 0, 1)
    _check_play_options(seed, max_steps, num_envs)
    runtime = Runtime.of(threads, workers, env_timeout, debug=False)

    policy_source = find_policy(policy, architecture)
    source = policy_source.game_source(on)
    game = policy_source.open_game(source, game_settings or {})
    game.limit_num_envs(num_envs)
    if game.players > 1:
        raise InputError("The audit is for games with one player. To see how an agent fares against others, use match.")

    trained_with = _reward_config(policy_source, source, game)
    # Under other game settings, the game may lack a channel that training weighted.
    weights = {name: weight for name, weight in trained_with.reward_weights.items() if name in game.rewards}
    weights = game.reward_weights(weights | dict(reward_weights or {}))
    step_cap = audit_step_cap(game, max_steps, policy_source.agent(), runtime)
    recorder = TraceRecorder(episodes or audit_episodes(step_cap), seed, step_cap, weights, runtime)
    return audit_policy(policy_source, source, game, recorder, trained_with.gamma if gamma is None else gamma)


def _check_play_options(seed: int, max_steps: int | None, num_envs: int | None) -> None:
    check_range("seed", seed, 0)
    check_range("max_steps", max_steps, 1, MAX_COUNT)
    check_range("num_envs", num_envs, 1, MAX_COUNT)


def _reward_config(policy_source: PolicySource, source: GameSource, game: EnvSpec) -> Config:
    """Return a config with the `gamma` and `reward_weights` of the policy's training, or else of the game's preset."""
    values = policy_source.training_settings or training_values(load_layers(source, "default", None), game)
    return build_settings(Config, {name: values[name] for name in ("gamma", "reward_weights") if name in values})
