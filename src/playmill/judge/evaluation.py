"""Evaluation. The episodes are fixed in advance, each by its own seed, and every one is played to its end.

So short episodes are not favoured, and the result is the same for any number of games or threads.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray

from playmill.envs.batch import Batch
from playmill.errors import InputError
from playmill.judge.statistics import Estimate, estimate_mean, estimate_rate
from playmill.kit.actions import Choice
from playmill.kit.game import CUTOFF, ONGOING, Game
from playmill.kit.rng import Purpose, derive_seeds
from playmill.policy.policy import Model

Baseline = Literal["random", "scripted"]
Player = Model | Baseline

BASELINES: tuple[Baseline, ...] = ("random", "scripted")
DEFAULT_CAP = 10_000  # steps, for a game with no limit of its own
MOST_EPISODES = 10_000_000

_MOST_GAMES = 4096
_MOST_BATCH_BYTES = 2**26


@dataclass(frozen=True)
class Evaluation:
    episodes: int
    mode: str
    """"greedy", "sampled", "random" or "scripted"."""
    capped: int
    """Episodes that the step cap stopped. They count as they stood, and not as successes."""
    max_steps: int
    objective: str
    """The reward channel that `episode_return` sums."""
    episode_return: Estimate
    length: Estimate
    success: Estimate
    metrics: dict[str, Estimate]
    actions: dict[str, dict[str, float]]
    """Uses per episode of each named option that was used, by action part, most used first."""
    scripted: "Evaluation | None" = None
    """Beside a trained policy: the game's scripted player on the same episodes, if there is one."""

    def to_json(self) -> dict[str, Any]:
        return {
            "episodes": self.episodes,
            "mode": self.mode,
            "capped": self.capped,
            "max_steps": self.max_steps,
            "objective": self.objective,
            "return": self.episode_return.to_json(),
            "length": self.length.to_json(),
            "success": self.success.to_json(),
            "metrics": {name: estimate.to_json() for name, estimate in self.metrics.items()},
            "actions": self.actions,
            "scripted": self.scripted and self.scripted.to_json(),
        }

    def rank(self) -> tuple[float, float]:
        """Higher is better. Where the return is a cost, the cap flatters, so fewer capped episodes come first."""
        return (-self.capped / self.episodes if self.episode_return.mean <= 0 else 0, self.episode_return.mean)


def evaluate_player(
    game: Game,
    player: Player,
    episodes: int,
    seed: int,
    *,
    purpose: Purpose = Purpose.EVALUATION,
    sample: bool = False,
    max_steps: int | None = None,
    num_envs: int | None = None,
    threads: int = 1,
) -> Evaluation:
    cap = max_steps or game.max_steps or DEFAULT_CAP
    if num_envs is None:
        num_envs = max(64, min(_MOST_GAMES, _MOST_BATCH_BYTES // Batch.bytes_per_game(game)))
    batch = Batch(game, min(num_envs, episodes), threads)
    cap_binds = cap < batch.board.max_steps
    batch.board.max_steps = min(cap, batch.board.max_steps)

    tally = _Tally(batch, episodes)
    _play(batch, _actor(batch, player, sample), derive_seeds(seed, purpose, episodes), tally)

    results = batch.name_results(tally.results)
    capped = (tally.endings == CUTOFF) & (results.lengths >= cap) & cap_binds
    return Evaluation(
        episodes=episodes,
        mode=player if isinstance(player, str) else "sampled" if sample else "greedy",
        capped=int(capped.sum()),
        max_steps=batch.board.max_steps,
        objective=game.objective_channel,
        episode_return=estimate_mean(results.channels[game.objective_channel]),
        length=estimate_mean(results.lengths),
        success=estimate_rate(int(results.successes[~capped].sum()), episodes),
        metrics={name: estimate_mean(values) for name, values in results.metrics.items()},
        actions=tally.uses_per_episode(),
    )


def evaluate_beside_script(game: Game, player: Player, episodes: int, seed: int, **options: Any) -> Evaluation:
    """`evaluate_player`, with the scripted baseline filled in."""
    evaluation = evaluate_player(game, player, episodes, seed, **options)
    if isinstance(player, Model) and game.scripted is not None:
        return replace(evaluation, scripted=evaluate_player(game, "scripted", episodes, seed, **options))
    return evaluation


def _actor(batch: Batch, player: Player, sample: bool) -> Callable[[], None]:
    if isinstance(player, Model):
        return player.player(batch, greedy=not sample)
    if player == "random":
        return batch.choose_randomly
    if batch.game.scripted is None:
        raise InputError("This game has no scripted player for these settings. Try @random.")
    return batch.choose_by_script


class _Tally:
    def __init__(self, batch: Batch, episodes: int) -> None:
        self.results = np.zeros((episodes, batch.games.results.shape[1]))
        self.endings = np.zeros(episodes, np.int8)
        self._choices = {
            name: (batch.game.action_layout.slot_names.index(name), part.options, np.zeros(part.count, np.int64))
            for name, part in batch.game.action.items()
            if isinstance(part, Choice) and not isinstance(part.options, int)
        }

    def count_uses(self, actions: NDArray[np.int32], counting: NDArray[np.bool_]) -> None:
        for slot, _, counts in self._choices.values():
            counts += np.bincount(actions[:, slot][counting], minlength=len(counts))

    def uses_per_episode(self) -> dict[str, dict[str, float]]:
        return {
            name: {
                labels[option]: float(counts[option] / len(self.results))
                for option in np.argsort(-counts, kind="stable")[: np.count_nonzero(counts)].tolist()
            }
            for name, (_, labels, counts) in self._choices.items()
        }


def _play(batch: Batch, act: Callable[[], None], seeds: NDArray[np.uint64], tally: _Tally) -> None:
    playing = np.arange(batch.count)  # the episode in each game, or -1 once there is none left for it
    started = batch.count
    batch.reset(seeds[:started])
    while (counting := playing >= 0).any():
        if counting.sum() <= 0.8 * batch.count:  # the last long episodes should not pay for a whole batch
            batch.keep(np.flatnonzero(counting))
            playing, counting = playing[counting], counting[counting]
        act()
        tally.count_uses(batch.board.actions[: batch.count], counting)
        batch.step()

        ended = np.flatnonzero((batch.board.endings[: batch.count] != ONGOING) & counting)
        tally.results[playing[ended]] = batch.games.results[ended]
        tally.endings[playing[ended]] = batch.board.endings[ended]
        playing[ended] = -1
        if len(refilled := ended[: len(seeds) - started]):
            playing[refilled] = np.arange(started, started + len(refilled))
            batch.reset(seeds[playing[refilled]], refilled)
            started += len(refilled)
