"""The sources of demonstrations: a game's replays, search, and its scripted agent.

A "case" is one of a game's numbered levels, and a replay's "hold" is the number of game steps that each action lasts.
"""

import itertools
import logging
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor

import numpy as np

from playmill.algorithms.fair_solutions import fair_solutions
from playmill.algorithms.settings import AlgorithmSettings
from playmill.envs.compiled import CompiledSpec, CompiledVecEnv
from playmill.envs.demonstrations import Demonstration, DemonstrationReplayer, Demonstrations
from playmill.envs.spec import EnvSpec
from playmill.errors import GameError, InputError
from playmill.evaluation.step_cap import DEFAULT_CAP
from playmill.kit import Replay
from playmill.kit.game import CUTOFF, SUCCESS, Game
from playmill.search.go_explore import GoExplore
from playmill.utils.array_types import Int64Array
from playmill.utils.seeding import Purpose, derive_seeds, generator

_SEARCH_STEPS = 50_000  # to find the solution of one episode
_SHORTENING_STEPS = _SEARCH_STEPS // 4  # to look for a shorter one
_MIN_FAIR_FRACTION = 0.5  # where most solutions fail the check, those that pass may only have been lucky again
_ENOUGH_SOLVED_CASES = 32

_log = logging.getLogger("playmill")


def check_source(spec: EnvSpec, source: str) -> None:
    """Refuse a source of demonstrations that the game does not have."""
    if spec.players > 1:
        raise InputError("Demonstrations need a game for one player. To learn from a script, try --opponent scripted.")
    if spec.compiled_game is None:
        raise InputError("Demonstrations need a compiled game, whose episodes can be played again exactly.")
    if source != "search" and getattr(spec.compiled_game, source) is None:
        missing = "replays" if source == "replays" else "scripted agent"
        raise InputError(f"This game has no {missing} for these settings. Try --demonstrations search.")


def has_enough_replays(game: Game) -> bool:
    """Return whether a game's replays win half of its levels, or 32 of them. A preset uses them only then."""
    solved: set[int] = set()
    needed = min(_ENOUGH_SOLVED_CASES, max(game.cases, 1) / 2)
    seeds = list(range(4 * _ENOUGH_SOLVED_CASES))  # a level may have several replays
    for demonstration in _from_replays(game, seeds, threads=1):
        solved.add(demonstration.case)
        if len(solved) >= needed:
            return True
    return False


def collect_demonstrations(
    game: Game, config: AlgorithmSettings, threads: int, resumed: bool = False
) -> Demonstrations:
    """Return the demonstrations that the settings ask for.

    The same settings give the same demonstrations, so a checkpoint need not hold them. Solutions found by search that
    depend on luck are dropped. If at least half do, that is an error, but a `resumed` run keeps them all.
    """
    seeds = derive_seeds(config.seed, Purpose.DEMONSTRATIONS, config.demonstration_count).tolist()
    source = {"replays": _from_replays, "search": _from_search, "scripted": _from_script}[config.demonstrations]
    found = list(source(game, seeds, threads))
    if not found:
        raise InputError(f"None of the demonstrations from {config.demonstrations} ends in success.")
    if config.demonstrations == "search":
        is_fair = fair_solutions(CompiledSpec(game), found, generator(config.seed, Purpose.DEMONSTRATIONS, 0), threads)
        if is_fair.mean() > _MIN_FAIR_FRACTION:
            found = list(itertools.compress(found, is_fair))
        elif not resumed:
            raise InputError(_describe_unfair(game, int(is_fair.sum()), len(found)))
    _log.info(f"{len(found):,} demonstrations from {config.demonstrations}.")
    return Demonstrations.of(found)


def _describe_unfair(game: Game, num_fair: int, num_solutions: int) -> str:
    remedy = "Use --demonstrations scripted instead." if game.scripted else "Drop it, or write a `scripted` rule."
    if CompiledSpec(game).declares_hidden_state:
        return (
            f"Chance or hidden state decides this game: of search's {num_solutions:,} solutions, {num_fair:,} still "
            f"win when those are redrawn, so --demonstrations search would teach lucky guesses. {remedy}"
        )
    return (
        f"Of search's {num_solutions:,} solutions, {num_fair:,} could be shown to win without luck or a look at hidden "
        "state, so --demonstrations search might teach guesses. If the game hides nothing, give it "
        "perfect_information=True, and otherwise a `resample_hidden` rule. If chance decides it, search cannot "
        f"teach it. {remedy}"
    )


def _case_of(game: Game, episode: int) -> int:
    """Return the case that an episode plays. The cases come in turn."""
    return episode % max(game.cases, 1)


def _make_envs(game: Game, episodes: int, threads: int) -> CompiledVecEnv:
    return CompiledVecEnv(game, CompiledSpec(game).num_envs_for_episodes(episodes), threads)


def _from_replays(game: Game, seeds: list[int], threads: int) -> Iterator[Demonstration]:
    """Yield the game's replays that succeed when they are played, each cut off at its success."""
    replays = iter(game.replays() if game.replays else ())
    envs = _make_envs(game, len(seeds), threads)
    num_found = 0
    while num_found < len(seeds):
        next_seeds = seeds[num_found : num_found + envs.num_envs]
        candidates = [_convert_replay(game, replay, seed) for seed, replay in zip(next_seeds, replays, strict=False)]
        if not candidates:
            return
        replayer = DemonstrationReplayer(envs, Demonstrations.of(candidates))
        rows = np.arange(len(candidates))
        replayer.assign(rows, rows)
        replayer.advance_to(rows, replayer.demonstrations.lengths)
        for candidate, length, outcome in zip(candidates, replayer.positions, envs.outcomes, strict=False):
            if outcome == SUCCESS or (outcome == CUTOFF and game.survival):  # CUTOFF is truncation
                yield candidate._replace(actions=candidate.actions[:length])
                num_found += 1


def _convert_replay(game: Game, replay: Replay, seed: int) -> Demonstration:
    """Lay a replay's actions out as a vector env's, and refuse values that compiled code could not index with."""
    layout = game.action_layout
    length = len(next(iter(replay.actions.values())))
    records = np.zeros(length, layout.dtype)
    for part, values in replay.actions.items():
        records[part] = values
    actions = records.view(np.int32).reshape(length, len(layout.slots))
    has_bad_option = any(
        slot.real_index < 0 and ((options < 0) | (options >= slot.width)).any()
        for slot, options in zip(layout.slots, actions.T, strict=True)
    )
    if has_bad_option or replay.hold < 1 or not 0 <= replay.case < max(game.cases, 1):
        raise GameError(f"The game's replay of case {replay.case} has a case, hold or option out of range.")
    return Demonstration(seed, replay.case, replay.hold, actions)


def _from_search(game: Game, seeds: list[int], threads: int) -> Iterator[Demonstration]:
    """Yield a short solution of each episode that search can solve."""
    _log.info(f"Searching for the solutions of {len(seeds):,} episodes.")
    searches = [GoExplore(game, _SEARCH_STEPS) for _ in range(threads)]
    solutions: list[Demonstration | None] = [None] * len(seeds)

    def solve_share(thread: int) -> None:
        search = searches[thread]
        for episode in range(thread, len(seeds), threads):
            case = _case_of(game, episode)
            search.reset(seeds[episode], case)
            first = search.find(episode, steps=_SEARCH_STEPS)
            if first:
                best = search.shorten(first, episode, steps=_SHORTENING_STEPS)
                solutions[episode] = Demonstration(seeds[episode], case, best.hold, best.actions)

    with ThreadPoolExecutor(threads) as pool:
        list(pool.map(solve_share, range(threads)))  # reading the results raises any error
    return (solution for solution in solutions if solution is not None)


def _from_script(game: Game, seeds: list[int], threads: int) -> Iterator[Demonstration]:
    """Yield the scripted agent's successful episodes, or all its episodes if none is a success."""
    _log.info(f"The scripted agent plays {len(seeds):,} episodes.")
    envs = _make_envs(game, len(seeds), threads)
    episodes_by_step = []
    actions_by_step = []

    def choose_actions(episodes: Int64Array) -> None:
        envs.scripted_actions()
        episodes_by_step.append(episodes[episodes >= 0])
        actions_by_step.append(envs.actions[episodes >= 0])

    results, capped = envs.play_episodes(np.array(seeds, np.uint64), choose_actions, game.max_steps or DEFAULT_CAP)
    episodes = np.concatenate(episodes_by_step)
    sorted_actions = np.concatenate(actions_by_step)[np.argsort(episodes, kind="stable")]
    actions_by_episode = np.split(sorted_actions, np.bincount(episodes).cumsum()[:-1])
    succeeded = (results.successes > 0) & ~capped
    kept = np.flatnonzero(succeeded).tolist() or range(len(seeds))
    for episode in kept:
        yield Demonstration(seeds[episode], _case_of(game, episode), game.frame_skip, actions_by_episode[episode])
