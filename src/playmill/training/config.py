"""`Config`, which gathers all the settings of a training run into one flat dataclass.

Each group of settings lives in the layer that uses it. The docstring under each field is its help text. A field's
default is the fixed one, which `auto/` may replace, and which a stored run has if it predates the field. To add a
setting, add a field to its group, and its name and type to `TrainSettings` in `api/train_settings.py`.
"""

import dataclasses
import re
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Literal

from playmill.algorithms.settings import (
    AlgorithmSettings,
    PPOSettings,
    RewardSettings,
    SelfPlaySettings,
    StartStateSettings,
    WorldModelSettings,
)
from playmill.envs.runtime import DEFAULT_ENV_TIMEOUT, Runtime
from playmill.errors import InputError, quote
from playmill.evaluation.episodes import MAX_EPISODES
from playmill.nn.architecture import Architecture
from playmill.nn.settings import (
    ARCHITECTURES,
    EncoderSettings,
    HeadSettings,
    HiddenLayerSettings,
    MemorySettings,
    MLPSettings,
    ModelSettings,
    NetworkSettings,
)
from playmill.utils.settings import build_settings, check_ranges

_MAX_SUCCESS_TARGET = 0.9999


@dataclass(frozen=True, kw_only=True)
class AutoSettings:
    """Where the settings come from that nobody gives."""

    auto_settings: bool = True
    """Choose them for the game and the budget. Without this they have fixed defaults, which are plain PPO's."""


@dataclass(frozen=True, kw_only=True)
class HardwareSettings:
    """Where and how the computation runs."""

    learner: Literal["auto", "fused", "torch"] = "auto"
    """The backend that trains the network. auto picks fused, unless your own module, a GPU or accumulation needs
    PyTorch."""
    device: str = "auto"
    """The device: auto, cpu, cuda or cuda:N. The fused learner runs only on the CPU."""
    precision: Literal["auto", "float32", "bfloat16"] = "auto"
    """The precision of the hidden layers' matrix products in training. auto picks bfloat16 or int16 where the hardware
    is faster with it."""
    accumulation: int = 1
    """Accumulate each minibatch's gradient over this many parts, to save memory in the torch learner. The result is the
    same."""
    threads: int | None = None
    """The number of threads. The default is one for each core, or PYTHON_CPU_COUNT if that is set."""
    workers: int | None = None
    """The number of worker processes that step a Python env, where 0 steps it in this process. By default it is chosen
    by timing the env."""
    env_timeout: float | None = DEFAULT_ENV_TIMEOUT
    """The seconds that a Python env may take to start, reset or step before it counts as hung."""

    def runtime(self, debug: bool = False) -> Runtime:
        """Return how the envs are to be run."""
        return Runtime.of(self.threads, self.workers, self.env_timeout, debug)

    def check_values(self) -> None:
        check_ranges(self, ["accumulation"], 1, 10**9)
        self.runtime()  # it checks threads, workers and env_timeout
        if not re.fullmatch(r"auto|cpu|cuda(:\d{1,4})?", self.device):
            raise InputError(f"device must be auto, cpu, cuda or cuda:N, not {quote(self.device)}.")


@dataclass(frozen=True, kw_only=True)
class LoggingSettings:
    """How a run is named, evaluated, stopped, saved and tracked."""

    exp_name: str | None = None
    """The run's name in comparisons and reports. Without --out, it also names the run's folder under runs/."""
    eval_freq: int | None = None
    """Evaluate the policy every this many steps, and keep the best checkpoint."""
    eval_episodes: int = 1000
    """The number of episodes in each evaluation during training."""
    final_episodes: int = 1000
    """The number of episodes in the evaluation after training. 0 skips it."""
    eval_seconds: float | None = None
    """With a world model, give an evaluation fewer episodes if the policy's would take longer than this."""
    stop_at_return: float | None = None
    """Stop early once the whole 95% interval of the greedy policy's return, on new episodes, is at least this."""
    stop_at_success: float | None = None
    """Stop early once the whole 95% interval of its success rate is at least this, such as 0.95."""
    save_freq: int | None = None
    """Keep a checkpoint every this many steps. The latest checkpoint is saved every few seconds regardless."""
    track: bool = False
    """Also send the metrics to Weights & Biases."""
    wandb_project_name: str = "playmill"
    """The Weights & Biases project."""
    wandb_entity: str | None = None
    """The Weights & Biases team, if it is not your default one."""

    def check_values(self) -> None:
        check_ranges(self, ["eval_freq", "save_freq"], 1, 10**18)
        check_ranges(self, ["eval_seconds"], 0, above=True)
        check_ranges(self, ["eval_episodes"], 1, MAX_EPISODES)
        check_ranges(self, ["final_episodes"], 0, MAX_EPISODES)
        if self.stop_at_success is not None and not 0 < self.stop_at_success <= _MAX_SUCCESS_TARGET:
            raise InputError(
                f"stop-at-success must be a fraction above 0 and at most {_MAX_SUCCESS_TARGET}, not "
                f"{self.stop_at_success}. No number of episodes can show that a policy never fails."
            )

    @property
    def has_target(self) -> bool:
        return self.stop_at_return is not None or self.stop_at_success is not None


@dataclass(frozen=True, kw_only=True)
class Config(LoggingSettings, HardwareSettings, NetworkSettings, ModelSettings, AlgorithmSettings, AutoSettings):
    """All the settings of a training run. Flags, config files and stored runs use these same flat names."""

    @property
    def network(self) -> Architecture:
        """The architecture that the network settings describe."""
        shape = {field.name: getattr(self, field.name) for field in dataclasses.fields(NetworkSettings)}
        return Architecture(name=self.architecture, **shape)

    @property
    def torch_settings(self) -> list[str]:
        """The settings that need PyTorch, as a message would name them."""
        names = []
        if self.architecture not in ARCHITECTURES:
            names.append(self.architecture)
        if self.device.startswith("cuda"):
            names.append(self.device)
        if self.accumulation > 1:
            names.append("accumulation")
        return names

    @property
    def learner_name(self) -> str:
        """The learner that will run, "fused" or "torch"."""
        if self.learner != "auto":
            return self.learner
        return "torch" if self.torch_settings else "fused"

    def check_values(self) -> None:
        """Refuse a value that is wrong whatever the other settings are."""
        AlgorithmSettings.check_values(self)
        ModelSettings.check_values(self)
        NetworkSettings.check_values(self)
        HardwareSettings.check_values(self)
        LoggingSettings.check_values(self)

    def check(self) -> None:
        """Refuse wrong values, and settings that contradict one another."""
        self.check_values()
        self.check_network()
        self.check_algorithm()
        if self.architecture not in ARCHITECTURES and (self.pca or self.pointers):
            raise InputError(
                "Your own architecture replaces the encoders, which pca and pointers are part of. Drop them."
            )
        if self.learner == "fused" and self.torch_settings:
            raise InputError(
                f"The fused learner runs the built-in architectures on the CPU. For {', '.join(self.torch_settings)}, "
                "use --learner torch."
            )


SETTING_GROUPS: dict[str, tuple[type[Any], ...]] = {
    "PPO": (AutoSettings, PPOSettings),
    "network": (MLPSettings, HiddenLayerSettings, ModelSettings),
    "evaluation and logging": (LoggingSettings,),
    "hardware": (HardwareSettings,),
    "reward": (RewardSettings,),
    "curriculum and demonstration": (StartStateSettings,),
    "self-play": (SelfPlaySettings,),
    "world model": (WorldModelSettings,),
    "encoder": (EncoderSettings,),
    "memory": (MemorySettings,),
    "output head": (HeadSettings,),
}
"""The parts of `Config`, under the headings and in the order in which help lists them."""

NON_LEARNING_SETTINGS = frozenset(
    {"auto_settings", "device", "threads", "workers", "env_timeout"}
    | {field.name for field in dataclasses.fields(LoggingSettings)}
)
"""The settings that decide where a run goes and how it is monitored, and not, given the others, what it learns."""


def checked_config(values: Mapping[str, Any]) -> Config:
    """Return a `Config` with `values` in place of its defaults, and refuse it if it is not valid."""
    config = build_settings(Config, values)
    config.check()
    return config
