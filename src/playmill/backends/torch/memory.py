"""A recurrent layer, over a stretch of steps in which episodes may end."""

import torch
from torch import Tensor, nn

from playmill.backends.torch.layers import linear
from playmill.nn.settings import NetworkSettings


class Memory(nn.Module):
    """It gives its input on beside its state, so that the present need not pass through the cell."""

    def __init__(self, inputs: int, settings: NetworkSettings) -> None:
        super().__init__()
        size, self._is_lstm = settings.memory_size, settings.memory == "lstm"
        self.width, self.read = inputs + size, linear(inputs, size, 1.0)
        self.cell = (nn.LSTMCell if self._is_lstm else nn.GRUCell)(size, size)
        nn.init.orthogonal_(self.cell.weight_hh)
        nn.init.constant_(self.cell.bias_hh[size : 2 * size], 1.0)  # both cells' second gate keeps the old state

    def forward(self, features: Tensor, state: Tensor, goes_on: Tensor | None) -> tuple[Tensor, Tensor]:
        """`features` is (steps × games, inputs). `goes_on` is (steps, games), 0 after an ending; None is one step."""
        inputs, outputs = torch.tanh(self.read(features)).float(), []
        with torch.autocast(inputs.device.type, enabled=False):  # rounding would pile up from step to step
            for step, step_inputs in enumerate([inputs] if goes_on is None else inputs.chunk(len(goes_on))):
                if step > 0 and goes_on is not None:
                    state = state * goes_on[step - 1, :, None]
                if self._is_lstm:
                    output, cell = self.cell(step_inputs, state.chunk(2, dim=1))
                    state = torch.cat([output, cell], dim=1)
                else:
                    state = output = self.cell(step_inputs, state)
                outputs.append(output)
        return torch.cat([features, torch.cat(outputs).to(features.dtype)], dim=1), state
