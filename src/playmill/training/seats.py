"""`Seats`, a trainer's part in a game for several players: who plays the other seats, and what is stored of them."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from playmill.agents.baselines import BASELINES
from playmill.agents.policy_agent import PolicyAgent
from playmill.agents.seating import Opponent
from playmill.algorithms.alphazero import SearchingVecEnv
from playmill.algorithms.self_play import Opponents, PastPolicy, Pool, extrapolate, opening_moves, own_seats
from playmill.backends.learner import Learner
from playmill.envs.one_seat import OneSeatVecEnv
from playmill.envs.simulator import Simulator
from playmill.envs.spec import EnvSpec
from playmill.envs.vec_env import VecEnv
from playmill.errors import InputError, quote
from playmill.nn.model import Model
from playmill.nn.weights import Weights
from playmill.runs.checkpoint import Checkpoint, Tensors, add_prefix, build_model, store_model, strip_prefix
from playmill.search.tree import TreeSearch, TreeSettings
from playmill.training.config import Config
from playmill.training.setup import fused_arithmetic


class Seats:
    """Turns envs for several players into envs for one learner.

    Args:
        envs: This rank's envs.
        local: Their position among the envs of all ranks.
        model: The policy that is trained.
        config: The run's settings.
        opponent: The fixed opponent, if there is one.

    Attributes:
        envs: What the learner collects from.
        pool: The past policies.
    """

    def __init__(self, envs: VecEnv, local: slice, model: Model, config: Config, opponent: Opponent | None) -> None:
        self.pool = Pool()
        self.opponent = opponent
        self._model = model
        self._previous_weights: Weights = {}  # from before the last update
        self._opponents: Opponents | None = None
        players = envs.spec.players
        openings = opening_moves(config, players)[local]
        self.envs: OneSeatVecEnv | SearchingVecEnv
        if config.simulations:
            assert isinstance(envs, Simulator)  # `check_settings` saw to that
            settings = TreeSettings(config.simulations, config.gamma_at(0.0), config.reward_weights, explores=True)
            search = TreeSearch(envs, model, settings, envs.threads, fused_arithmetic(config))
            self.envs = SearchingVecEnv(envs, search, openings)
        else:
            self._opponents = Opponents(envs, local, model, None if opponent is None else opponent.agent)
            first_seats = own_seats(config, players)[local]
            self.envs = OneSeatVecEnv(envs, first_seats, self._opponents, openings, config.num_envs < players)

    def before_rollout(self, learner: Learner, config: Config, iteration: int) -> None:
        if self._opponents is None:
            return
        weights = learner.weights()
        future_weights = extrapolate(weights, self._previous_weights, config.optimism)
        self._opponents.before_rollout(future_weights, self.pool, config, iteration)
        if config.optimism:
            # Only what the optimiser trains: a module's buffer, such as a variance, must not be extrapolated.
            trained = self._previous_weights or learner.adam_state().exp_avg
            self._previous_weights = {name: weights[name] for name in trained}

    def capture(self) -> tuple[dict[str, Any], Tensors]:
        """Return the pool and the opponent's network, as JSON values and tensors for a checkpoint."""
        values: dict[str, Any] = {"pool": [], "opponent": None}
        tensors = add_prefix("previous_weights", self._previous_weights)
        for index, policy in enumerate(self.pool.policies):
            described, arrays = store_model(policy.model)
            values["pool"].append({"steps": policy.steps, "seconds": policy.seconds, "model": described})
            tensors |= add_prefix(f"pool/{index}", arrays)
        model = None if self.opponent is None else self.opponent.agent.model
        if model is not None and not model.architecture.is_custom:
            values["opponent"], arrays = store_model(model)
            tensors |= add_prefix("opponent", arrays)
        return values, tensors

    def restore(self, values: Mapping[str, Any], tensors: Tensors) -> None:
        """Load what `capture` stored, but for the opponent. Raise a `ValueError` if it does not fit the policy."""
        self._previous_weights = strip_prefix("previous_weights", tensors)
        for name, array in self._previous_weights.items():
            like = self._model.weights[name]
            if (array.shape, array.dtype) != (like.shape, like.dtype) or not np.isfinite(array).all():
                raise ValueError("the previous weights do not fit the network")
        for index, stored in enumerate(values["pool"]):
            model = build_model(stored["model"], strip_prefix(f"pool/{index}", tensors))
            if model.architecture != self._model.architecture:
                raise ValueError("a past policy has another network")
            model.check_fits(self.envs.spec)
            model.module = self._model.module
            self.pool.policies.append(PastPolicy(int(stored["steps"]), float(stored["seconds"]), model))


def stored_opponent(checkpoint: Checkpoint, name: str, spec: EnvSpec, remedy: str) -> Opponent:
    """Return the opponent that a run was trained against. One that is code is not stored, and is never imported."""
    if name in BASELINES:
        return Opponent(name, BASELINES[name])
    described = checkpoint.training.get("opponent")
    if described is None:
        raise InputError(
            f"This run's opponent is {quote(name[-70:])}, which is code, and a checkpoint never runs code by itself. "
            f"{remedy}"
        )
    try:
        model = build_model(described, strip_prefix("opponent", checkpoint.training_tensors))
    except (KeyError, IndexError, TypeError, ValueError, AttributeError) as error:
        raise InputError(f"The checkpoint cannot be resumed: its opponent is damaged ({error!r}).") from None
    model.check_fits(spec)
    return Opponent(name, PolicyAgent(model, sample=spec.needs_mixed_strategy))
