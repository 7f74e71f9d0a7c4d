"""Evaluation. The episodes are fixed in advance, each by its own seed, and every one is played to its end.

So short episodes are not favoured, and the result is the same for any number of games or threads.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from playmill.envs.batch import Batch, Runtime
from playmill.envs.opening import AnyGame, open_batch, rows_for_episodes
from playmill.errors import InputError
from playmill.judge.statistics import Estimate, estimate_mean, estimate_rate
from playmill.kit.actions import ActionLayout, Choice
from playmill.kit.native.memory import Flags
from playmill.kit.rng import Purpose, derive_seeds
from playmill.policy.model import Model
from playmill.runs.players import Player

DEFAULT_CAP = 10_000  # steps, for a game with no limit of its own
MOST_EPISODES = 10_000_000

_GUESSED_LENGTH = 200  # of an episode; it only decides whether workers are worth starting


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
    success: Estimate | None
    """None for a Python env that never reports `is_success`."""
    metrics: dict[str, Estimate]
    """Each over the episodes that reported it."""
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
            "success": self.success and self.success.to_json(),
            "metrics": {name: estimate.to_json() for name, estimate in self.metrics.items()},
            "actions": self.actions,
            "scripted": self.scripted and self.scripted.to_json(),
        }

    def rank(self) -> tuple[float, float]:
        """Higher is better. Where the return is a cost, the cap flatters, so fewer capped episodes come first."""
        return (-self.capped / self.episodes if self.episode_return.mean <= 0 else 0, self.episode_return.mean)


def evaluate_player(
    game: AnyGame,
    player: Player,
    episodes: int,
    seed: int,
    *,
    purpose: Purpose = Purpose.EVALUATION,
    sample: bool = False,
    max_steps: int | None = None,
    num_envs: int | None = None,
    runtime: Runtime | None = None,
) -> Evaluation:
    cap = max_steps or game.max_steps or DEFAULT_CAP
    rows, steps = rows_for_episodes(game, episodes, num_envs), episodes * min(cap, game.max_steps or _GUESSED_LENGTH)
    with open_batch(game, rows, runtime or Runtime(), steps=steps) as batch:
        choose, uses = actor(batch, player, sample), _Uses(game.action_layout)

        def act(counting: Flags) -> None:
            choose()
            uses.count(batch.board.actions[: batch.count], counting)

        results, capped = batch.play_out(derive_seeds(seed, purpose, episodes), act, cap)
    is_rated = not np.isnan(results.successes).any()
    return Evaluation(
        episodes=episodes,
        mode=player if isinstance(player, str) else "sampled" if sample else "greedy",
        capped=int(capped.sum()),
        max_steps=min(cap, game.max_steps or cap),
        objective=game.objective_channel,
        episode_return=estimate_mean(results.channels[game.objective_channel]),
        length=estimate_mean(results.lengths),
        success=estimate_rate(float(results.successes[~capped].sum()), episodes) if is_rated else None,
        metrics={name: estimate_mean(values[~np.isnan(values)]) for name, values in results.metrics.items()},
        actions=uses.per_episode(episodes),
    )


def evaluate_beside_script(game: AnyGame, player: Player, episodes: int, seed: int, **options: Any) -> Evaluation:
    """`evaluate_player`, with the scripted baseline filled in."""
    evaluation = evaluate_player(game, player, episodes, seed, **options)
    if isinstance(player, Model) and game.scripted is not None:
        return replace(evaluation, scripted=evaluate_player(game, "scripted", episodes, seed, **options))
    return evaluation


def actor(batch: Batch, player: Player, sample: bool) -> Callable[[], None]:
    """A function that puts the player's actions on the board."""
    if isinstance(player, Model):
        return player.player(batch, greedy=not sample)
    if player == "random":
        return batch.choose_randomly
    if batch.game.scripted is None:
        raise InputError("This game has no scripted player for these settings. Try @random.")
    return batch.choose_by_script


class _Uses:
    """How often each named option was chosen."""

    def __init__(self, layout: ActionLayout) -> None:
        self._choices = {
            name: (layout.slot_names.index(name), part.options, np.zeros(part.count, np.int64))
            for name, part in layout.parts.items()
            if isinstance(part, Choice) and not isinstance(part.options, int)
        }

    def count(self, actions: NDArray[np.int32], counting: Flags) -> None:
        for slot, _, counts in self._choices.values():
            counts += np.bincount(actions[:, slot][counting], minlength=len(counts))

    def per_episode(self, episodes: int) -> dict[str, dict[str, float]]:
        return {
            name: {
                labels[option]: float(counts[option] / episodes)
                for option in np.argsort(-counts, kind="stable")[: np.count_nonzero(counts)].tolist()
            }
            for name, (_, labels, counts) in self._choices.items()
        }
