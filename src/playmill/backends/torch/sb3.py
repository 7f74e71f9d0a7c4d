"""playmill's networks as a policy for Stable-Baselines3's PPO and MaskablePPO."""

import importlib.util
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

import torch
from gymnasium.spaces import Space
from stable_baselines3.common.policies import BasePolicy
from torch import Tensor

from playmill.backends.torch.layers import TICKETS
from playmill.backends.torch.loss import Judged, judge_actions
from playmill.backends.torch.network import Network, Outputs
from playmill.envs.spaces.codecs import image_axes
from playmill.envs.spaces.layouts import Spaces
from playmill.errors import InputError
from playmill.nn.architecture import BOTH, POLICY, VALUE, Architecture
from playmill.nn.model import Model
from playmill.nn.preprocessor import Preprocessor
from playmill.nn.settings import ARCHITECTURES, CLOCK
from playmill.utils.settings import build_settings

if TYPE_CHECKING or importlib.util.find_spec("sb3_contrib"):  # MaskablePPO insists on this base
    from sb3_contrib.common.maskable.policies import MaskableActorCriticPolicy as _Base
else:
    _Base = BasePolicy

_NEEDS_OUR_LOOP = ("memory", "frames", "quantiles", "auxiliary")


class ResidualPolicy(_Base):
    """The `resnet` architecture. `policy_kwargs` may change it by playmill's network settings, as in `dropout=0`."""

    def __init__(
        self,
        observation_space: Space[Any],
        action_space: Space[Any],
        lr_schedule: Callable[[float], float],
        use_sde: bool = False,
        log_std_init: float = 0.0,
        optimizer_class: type[torch.optim.Optimizer] = torch.optim.Adam,
        optimizer_kwargs: dict[str, Any] | None = None,
        **settings: Any,
    ) -> None:
        optimizer_kwargs = {"eps": 1e-5} if optimizer_kwargs is None else optimizer_kwargs
        BasePolicy.__init__(
            self, observation_space, action_space, optimizer_class=optimizer_class, optimizer_kwargs=optimizer_kwargs
        )
        usual = {name: value for name, value in ARCHITECTURES["resnet"].items() if name != "learning_rate"}
        usual |= {"value_hidden": None} if settings.get("sharing") == "all" else {}
        architecture = build_settings(Architecture, usual | settings | {"name": "resnet"})
        architecture.check_network()
        refused = [name for name in _NEEDS_OUR_LOOP if getattr(architecture, name) != usual[name]]
        if refused := refused + ["use_sde"] * use_sde + ["time_gate by the clock"] * (architecture.time_gate == CLOCK):
            raise InputError(f"ResidualPolicy cannot have {', '.join(refused)} in Stable-Baselines3's loop.")
        self._settings, self._spaces = (
            {"log_std_init": log_std_init, **settings},
            Spaces(observation_space, action_space),
        )
        observation, self._layout = self._spaces.observation_layout, self._spaces.action_layout
        model = Model(
            observation, self._layout, architecture, Preprocessor(observation, False), {}, spaces=self._spaces
        )
        self.network = Network(model, log_std_init)
        self.optimizer = optimizer_class(self.parameters(), lr=lr_schedule(1), **optimizer_kwargs)  # type: ignore[call-arg]
        self.training, self._rollouts = False, 0

    def _get_constructor_parameters(self) -> dict[str, Any]:
        spaces = {"observation_space": self.observation_space, "action_space": self.action_space}
        optimizer = {"optimizer_class": self.optimizer_class, "optimizer_kwargs": self.optimizer_kwargs}
        return {**spaces, "lr_schedule": self._dummy_schedule, **optimizer, **self._settings}

    def set_training_mode(self, mode: bool) -> None:
        """Leaving an update starts a rollout, with new dropout masks."""
        self._rollouts += self.training and not mode
        self.training = mode

    def _rows(self, observation: Any) -> Tensor:
        rows = []
        for leaf in self._spaces.observation.leaves:
            values = leaf.extract(observation).reshape(-1, *leaf.shape).float()
            if axes := image_axes(leaf):
                values = values.permute(0, *(axis + 1 for axis in axes))
            if leaf.is_discrete:
                values = values - values.new_tensor(leaf.space.start)
            rows.append(values.reshape(len(values), -1))
        return torch.cat(rows, dim=1)

    def _run(self, observation: Any, heads: int, drops: bool, steady_values: bool = False) -> Outputs:
        """The rollout buffer has no room for dropout tickets, so they are a hash of the observation."""
        rows = self._rows(observation)
        inputs = self.network.unpack(rows, rows[:, :0])
        if drops:
            factors = torch.arange(1, rows.shape[1] + 1, device=rows.device) * 7919 % TICKETS
            sums = ((rows + 0.0).view(torch.int32) % TICKETS * factors).sum(dim=1)
            inputs = inputs._replace(tickets=(sums + 1009 * self._rollouts) % TICKETS)
        return self.network.forward(inputs, heads, steady_values)

    def _masks(self, masks: Any, outputs: Tensor) -> Tensor:
        if masks is None:
            return torch.ones_like(outputs, dtype=torch.bool)
        return torch.as_tensor(masks, device=outputs.device).bool().reshape(outputs.shape)

    def _choose(self, outputs: Tensor, masks: Tensor, deterministic: bool) -> Tensor:
        """(samples, slots). As is usual there, a real number is the Gaussian's own sample, which the caller clips."""
        if self._layout.num_reals:
            return outputs if deterministic else outputs + torch.randn_like(outputs) * self.network.log_std.exp()
        scores = outputs if deterministic else outputs - torch.empty_like(outputs).exponential_().log()
        by_slot = scores.masked_fill(~masks, -torch.inf).split([int(slot.width) for slot in self._layout.slots], dim=1)
        return torch.stack([each.argmax(dim=1) for each in by_slot], dim=1)

    def _judge(self, outputs: Outputs, masks: Tensor, slots: Tensor) -> Judged:
        return judge_actions(
            self._layout, outputs.policy, self.network.log_std, outputs.advantages, masks, slots.float()
        )

    def _start_values(self, like: Tensor) -> Tensor:
        return like.new_tensor(self._spaces.action.start_values)

    def forward(self, obs: Any, deterministic: bool = False, action_masks: Any = None) -> tuple[Tensor, Tensor, Tensor]:
        outputs = self._run(obs, BOTH, drops=not deterministic, steady_values=True)
        slots = self._choose(outputs.policy, masks := self._masks(action_masks, outputs.policy), deterministic)
        actions = (slots + self._start_values(slots)).reshape(-1, *self.action_space.shape or ())
        return actions, outputs.values, self._judge(outputs, masks, slots).log_prob

    def evaluate_actions(self, obs: Any, actions: Tensor, action_masks: Any = None) -> tuple[Tensor, Tensor, Tensor]:
        """The value is that of the action taken, so that the caller's value loss trains both dueling streams."""
        outputs = self._run(obs, BOTH, drops=True)
        slots = actions.reshape(len(outputs.policy), -1) - self._start_values(actions)
        log_prob, entropy, advantage = self._judge(outputs, self._masks(action_masks, outputs.policy), slots)
        return outputs.values + advantage[:, None], log_prob, entropy

    def predict_values(self, obs: Any) -> Tensor:
        return self._run(obs, VALUE, drops=False).values

    def _predict(self, observation: Any, deterministic: bool = False, action_masks: Any = None) -> Tensor:
        outputs = self._run(observation, POLICY, drops=False).policy
        slots = self._choose(outputs, self._masks(action_masks, outputs), deterministic)
        return slots + self._start_values(slots)
