"""A policy's data, and playing a batch with it."""

import hashlib
from collections.abc import Callable
from dataclasses import dataclass

from playmill.envs.batch import Batch, Layouts
from playmill.envs.python.layouts import Spaces
from playmill.errors import InputError
from playmill.kit.actions import ActionLayout
from playmill.kit.observations import ObservationLayout
from playmill.policy.architecture import LOG_STD, Architecture, Layer, Weights
from playmill.policy.encoding import Encoder
from playmill.policy.fused.network import Network
from playmill.policy.sampling import Chooser


@dataclass(eq=False)
class Model:
    """A policy's data: what a checkpoint stores and a learner starts from."""

    observation: ObservationLayout
    action: ActionLayout
    architecture: Architecture
    encoder: Encoder
    weights: Weights
    reward_scale: float = 1.0  # the critic's output times this is in the game's units
    spaces: Spaces | None = None  # if the game is a Python env

    @property
    def layers(self) -> list[Layer]:
        return self.architecture.layers(self.encoder.encoding.inputs, self.action.width)

    def network(self, threads: int) -> Network:
        return Network(self.layers, self.architecture.activation, self.encoder.encoding, self.weights, threads)

    def digest(self) -> str:
        """SHA-256 of the weights, as little-endian float32 in the order of their names."""
        tensors = (self.weights[name].astype("<f4").tobytes() for name in sorted(self.weights))
        return hashlib.sha256(b"".join(tensors)).hexdigest()

    def check_fits(self, game: Layouts) -> None:
        for what, ours, theirs in (
            ("observation field", self.observation.fields, game.observation_layout.fields),
            ("action part", self.action.parts, game.action_layout.parts),
        ):
            if list(ours) != list(theirs):
                raise InputError(f"The policy has the {what}s {list(ours)}, but the game has {list(theirs)}.")
            for name in ours:
                if ours[name] != theirs[name]:
                    raise InputError(
                        f"The policy does not fit this game: the {what} '{name}' differs from the one that it "
                        "was trained with. Keep the settings that decide it, or train a new policy."
                    )

    def player(self, batch: Batch, greedy: bool) -> Callable[[], None]:
        """A function that puts the policy's actions on the batch's board."""
        network = self.network(batch.threads)
        chooser = Chooser(batch, self.weights[LOG_STD], greedy)
        return lambda: chooser.choose(network.policy_outputs(batch.board.observations[: batch.count]))
