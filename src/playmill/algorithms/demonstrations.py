"""Gathering demonstrations, and starting episodes along them."""

import functools
import itertools
import logging
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor

import numpy as np

from playmill.algorithms.fair_solutions import fair_solutions
from playmill.algorithms.settings import AlgorithmSettings
from playmill.envs.compiled import CompiledSpec, CompiledVecEnv
from playmill.envs.demonstrations import Demonstration, DemonstrationReplayer, Demonstrations
from playmill.envs.simulator import Simulator
from playmill.envs.spec import EnvSpec
from playmill.errors import GameError, InputError
from playmill.evaluation.step_cap import DEFAULT_CAP
from playmill.kit.game import CUTOFF, SUCCESS, Game
from playmill.search.go_explore import Searcher
from playmill.utils.array_types import BoolArray, Int64Array
from playmill.utils.seeding import Purpose, derive_seeds, generator

_SEARCH_STEPS = 50_000  # for each episode

_log = logging.getLogger("playmill")


def check_source(game: EnvSpec, source: str) -> None:
    if game.compiled_game is None:
        raise InputError("Demonstrations need a compiled game, whose episodes can be played again exactly.")
    if source != "search" and getattr(game.compiled_game, source) is None:
        missing = "replays" if source == "replays" else "scripted player"
        raise InputError(f"This game has no {missing} for these settings. Try --demonstrations search.")


def gather(game: Game, config: AlgorithmSettings, threads: int, resumed: bool = False) -> Demonstrations:
    """The same settings give the same ones, so a checkpoint need not hold them.

    A run that is `resumed` has already learned from them, and is not refused for what they teach.
    """
    seeds = derive_seeds(config.seed, Purpose.DEMONSTRATIONS, config.demonstration_count).tolist()
    source = {"replays": _replayed, "search": _searched, "scripted": _scripted}[config.demonstrations]
    found = list(source(game, seeds, threads))
    if not found:
        raise InputError(f"None of the demonstrations from {config.demonstrations} ends in success.")
    if config.demonstrations == "search":
        is_fair = fair_solutions(CompiledSpec(game), found, generator(config.seed, Purpose.DEMONSTRATIONS, 0), threads)
        # Where most solutions fail, those that pass may only have been lucky again.
        if is_fair.mean() > 0.5:
            found = list(itertools.compress(found, is_fair))
        elif not resumed:
            raise InputError(_describe_unfair(game, int(is_fair.sum()), len(found)))
    _log.info(f"{len(found):,} demonstrations from {config.demonstrations}.")
    return Demonstrations.of(found)


def _describe_unfair(game: Game, fair: int, solutions: int) -> str:
    instead = "Use --demonstrations scripted instead." if game.scripted else "Drop it, or write a `scripted` rule."
    if CompiledSpec(game).declares_hidden_state:
        return (
            f"Chance or hidden state decides this game: of search's {solutions:,} solutions, {fair:,} still win "
            f"when those are redrawn, so --demonstrations search would teach lucky guesses. {instead}"
        )
    return (
        f"Of search's {solutions:,} solutions, {fair:,} could be shown to win without luck or a look at hidden "
        "state, so --demonstrations search might teach guesses. If the game hides nothing, give it "
        "perfect_information=True, and otherwise a `resample_hidden` rule. If chance decides it, search cannot "
        f"teach it. {instead}"
    )


def _case(game: Game, episode: int) -> int:
    return episode % max(game.cases, 1)


def _replayed(game: Game, seeds: list[int], threads: int) -> Iterator[Demonstration]:
    """Those that end in success when they are played, and only that far."""
    replays, layout = iter(game.replays() if game.replays else ()), game.action_layout
    envs, wanted = CompiledVecEnv(game, CompiledSpec(game).num_envs_for_episodes(len(seeds)), threads), len(seeds)
    while wanted and (some := list(itertools.islice(replays, min(envs.num_envs, wanted)))):
        given = []
        for replay, seed in zip(some, seeds[-wanted:], strict=False):
            records = np.zeros(len(next(iter(replay.actions.values()))), layout.dtype)
            for part, values in replay.actions.items():
                records[part] = values
            actions = records.view(np.int32).reshape(len(records), len(layout.slots))
            is_wild = [
                slot.real_index < 0 and not 0 <= each.min(initial=0) <= each.max(initial=0) < slot.width
                for slot, each in zip(layout.slots, actions.T, strict=True)
            ]
            if any(is_wild) or replay.hold < 1 or not 0 <= replay.case < max(game.cases, 1):
                raise GameError(f"The game's replay of case {replay.case} has a case, hold or option out of range.")
            given.append(Demonstration(seed, replay.case, replay.hold, actions))
        replayer, rows = DemonstrationReplayer(envs, Demonstrations.of(given)), np.arange(len(given))
        replayer.assign(rows, rows)
        replayer.advance_to(rows, replayer.demonstrations.lengths)
        for each, played, ending in zip(given, replayer.positions, envs.outcomes, strict=False):
            if ending == SUCCESS or (ending == CUTOFF and game.survival):
                yield each._replace(actions=each.actions[:played])
                wanted -= 1


def _searched(game: Game, seeds: list[int], threads: int) -> Iterator[Demonstration]:
    def solve(searchers: list[Searcher], share: int) -> dict[int, Demonstration]:
        found, searcher = {}, searchers[share]
        for episode in range(share, len(seeds), threads):
            searcher.solo.reset(seeds[episode], _case(game, episode))
            if first := searcher.find(episode, steps=_SEARCH_STEPS):
                best = searcher.find(episode, steps=_SEARCH_STEPS // 4, rival=first) or first
                found[episode] = Demonstration(seeds[episode], _case(game, episode), best.hold, best.actions)
        return found

    _log.info(f"Searching for the solutions of {len(seeds):,} episodes.")
    searchers = [Searcher(game, _SEARCH_STEPS) for _ in range(threads)]
    with ThreadPoolExecutor(threads) as pool:
        found = {
            k: v for share in pool.map(functools.partial(solve, searchers), range(threads)) for k, v in share.items()
        }
    return (found[episode] for episode in sorted(found))


def _scripted(game: Game, seeds: list[int], threads: int) -> Iterator[Demonstration]:
    """Its successes, or all its episodes in a game where it has none."""
    _log.info(f"The scripted player plays {len(seeds):,} episodes.")
    envs, episodes, actions = (
        CompiledVecEnv(game, CompiledSpec(game).num_envs_for_episodes(len(seeds)), threads),
        [],
        [],
    )

    def act(playing: Int64Array) -> None:
        envs.scripted_actions()
        episodes.append(playing[playing >= 0])
        actions.append(envs.actions[playing >= 0])

    results, capped = envs.play_episodes(np.array(seeds, np.uint64), act, game.max_steps or DEFAULT_CAP)
    numbers, won = np.concatenate(episodes), (results.successes > 0) & ~capped
    parts = np.split(np.concatenate(actions)[np.argsort(numbers, kind="stable")], np.bincount(numbers).cumsum()[:-1])
    for episode in np.flatnonzero(won | ~won.any()).tolist():
        yield Demonstration(seeds[episode], _case(game, episode), game.frame_skip, parts[episode])


class HeadStarts:
    """The last games of a run begin somewhere along a demonstration (Salimans and Chen, 2018).

    They are put there between rollouts, if their episode has ended.
    """

    def __init__(self, envs: Simulator, shown: Demonstrations, config: AlgorithmSettings, own: slice) -> None:
        self._envs, self._replayer, self._config, self._own = (
            envs,
            DemonstrationReplayer(envs, shown, True),
            config,
            own,
        )
        self._rows = np.arange(own.start, own.stop) >= config.focus_envs.stop

    def deal(self, has_ended: BoolArray, iteration: int) -> None:
        rng, lengths = (
            generator(self._config.seed, Purpose.DEMONSTRATIONS, iteration + 2),
            self._replayer.demonstrations.lengths,
        )
        rows = np.flatnonzero(self._rows & has_ended)
        chosen = rng.integers(len(lengths), size=self._config.num_envs)
        self._replayer.assign(rows, chosen[self._own][rows])
        self._replayer.advance_to(rows, rng.integers(lengths[chosen])[self._own][rows])
        self._envs.agent_memory[rows] = 0
