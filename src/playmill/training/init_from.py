"""Starting a new run from a trained policy, which gives it its network, its weights and the scales of its inputs."""

import copy
import dataclasses
import os
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

import numpy as np

from playmill.envs.sources import is_installed
from playmill.envs.spec import EnvSpec
from playmill.errors import InputError, quote
from playmill.nn.actor_critic import VALUE_HEAD
from playmill.nn.model import Model
from playmill.nn.settings import NetworkSettings
from playmill.nn.user_module import ArchitectureLike
from playmill.nn.weights import LOG_STD
from playmill.runs.checkpoint import Checkpoint
from playmill.runs.policy_source import PolicyLike, find_policy
from playmill.training.config import Config
from playmill.training.load_config import LayeredSettings
from playmill.training.setup import model_without_weights
from playmill.utils.settings import convert_settings, flag_name, format_words


@dataclass(frozen=True)
class InitialPolicy:
    """The policy that `init_from` names."""

    name: str  # as the run records it
    checkpoint: Checkpoint
    run: Path | None = None  # the folder that the checkpoint is in
    resets_std: bool = False  # whether continuous actions start with `initial_std` again

    @classmethod
    def find(cls, policy: PolicyLike, architecture: ArchitectureLike | None = None) -> Self:
        source = find_policy(policy, architecture)
        if source.checkpoint is None:
            raise InputError("init-from needs a policy with weights: a run folder, a checkpoint or GAME@trained.")
        if source.checkpoint.model.architecture.is_custom:
            source.checkpoint.model.require_module()
        return cls(source.name, source.checkpoint, source.run)

    @classmethod
    def of_stored_run(cls, name: str, module: type | None) -> Self:
        """Find the policy that a checkpoint's settings name. Its GAME@trained must not choose code to import."""
        if not (os.path.isfile(name) or is_installed(name.rpartition("@")[0])):
            raise InputError(f"The policy {quote(name)} that these runs start from is not here. Train the rest anew.")
        return cls.find(name, module)

    @classmethod
    def for_layers(cls, policy: PolicyLike, layers: LayeredSettings, module: type | None) -> Self:
        """Find the policy, and fix in `layers` the settings that it decides. `module` is the user's own network."""
        architecture = module or (layers.training["architecture"] if "architecture" in layers.requested else None)
        found = dataclasses.replace(cls.find(policy, architecture), resets_std="initial_std" in layers.requested)
        found._fix_settings(layers)
        return found

    def record(self) -> dict[str, Any]:
        """Return what the new run stores about where it came from."""
        checkpoint = self.checkpoint
        return {
            "policy": self.name,
            "weights_sha256": checkpoint.model.digest(),
            "steps": checkpoint.training.get("steps"),
            "game": checkpoint.game.to_json(),
        }

    def _fix_settings(self, layers: LayeredSettings) -> None:
        """Fix the settings that the weights depend on, and refuse any other value of them that the user gave."""
        model = self.checkpoint.model
        fixed = {field.name: getattr(model.architecture, field.name) for field in dataclasses.fields(NetworkSettings)}
        fixed |= {"pca": model.preprocessor.components, "norm_obs": model.preprocessor.normalizes}
        given = convert_settings(Config, {name: layers.training[name] for name in fixed if name in layers.requested})
        if "architecture" in layers.requested and not model.architecture.is_custom:
            given["architecture"] = layers.training["architecture"]
        fixed["architecture"] = model.architecture.name
        for name, value in given.items():
            if value != fixed[name]:
                stored = " ".join(format_words(fixed[name])) or "none"
                raise InputError(f"The policy of init-from has {flag_name(name)} {stored}, which must stay. Drop it.")
        if "architecture" in layers.requested:  # a module keeps the name by which the user has just found it
            fixed["architecture"] = layers.training["architecture"]
        layers.fix(fixed | {"init_from": self.name})
        if "imitation_steps" not in layers.chosen:  # imitation would overwrite what the policy has learned
            layers.fix({"imitation_steps": 0})

    def new_model(self, spec: EnvSpec, config: Config) -> Model:
        """Return a copy of the policy's model for a new run."""
        trained = self.checkpoint.model
        trained.check_fits(spec)
        model = model_without_weights(spec, config, trained.module)
        model.preprocessor = copy.deepcopy(trained.preprocessor)
        model.weights = copy.deepcopy(trained.weights)
        model.origin = trained.origin
        model.action_scale.restore(trained.action_scale.to_json())
        if self.resets_std:
            model.weights[LOG_STD][:] = np.log(config.initial_std)
        if config.norm_reward:
            model.reward_scale = trained.reward_scale
        else:  # the critic must then give its values in the game's units
            for name in (f"{VALUE_HEAD}.weight", f"{VALUE_HEAD}.bias"):
                model.weights[name] *= trained.reward_scale
        return model
