"""The building blocks of `ActorCritic` and its encoders."""

import math
from collections.abc import Sequence

import torch
from torch import Tensor, nn
from torch.nn import functional

from playmill.backends.torch.noise import NoiseContext, SeededDropout
from playmill.nn.settings import NetworkSettings

RELU_GAIN = math.sqrt(2)
POLICY_GAIN = 0.01  # so that the policy starts close to uniform

ACTIVATIONS = {"tanh": torch.tanh, "relu": torch.relu, "silu": functional.silu}
_ABSENT_LOGIT = -30.0  # makes an absent row of a set very unlikely to be chosen, even if the game's mask allows it


def orthogonal_linear(in_features: int, out_features: int, gain: float = RELU_GAIN) -> nn.Linear:
    """Return a linear layer with orthogonal weights and zero biases, as CleanRL's `layer_init` does."""
    layer = nn.Linear(in_features, out_features)
    nn.init.orthogonal_(layer.weight, gain)
    nn.init.zeros_(layer.bias)
    return layer


class MLP(nn.Module):
    """Hidden layers of linear, [LayerNorm], activation and [dropout], with an optional residual around each pair.

    With no widths it is the identity. The linear layers are named "0", "1" and so on, as in the fused backend.
    """

    head: nn.Linear  # `ActorCritic` may attach one, and calls it itself

    def __init__(self, in_features: int, widths: Sequence[int], settings: NetworkSettings, noise: NoiseContext) -> None:
        super().__init__()
        sizes = [in_features, *widths]
        self.out_features = sizes[-1]
        self._activation = ACTIVATIONS[settings.activation]
        for index, width in enumerate(widths):
            self.add_module(str(index), orthogonal_linear(sizes[index], width))
        self.norms = nn.ModuleList(nn.LayerNorm(width) if settings.layer_norm else nn.Identity() for width in widths)
        self.dropouts = nn.ModuleList(SeededDropout(settings.dropout, noise) for _ in widths)
        self.skips = nn.ModuleList()  # for each pair of layers: a projection if the width changes
        if settings.residual:
            for before, after in zip(sizes[::2], sizes[2::2], strict=False):
                self.skips.append(nn.Identity() if before == after else orthogonal_linear(before, after, gain=1.0))

    def forward(self, x: Tensor) -> Tensor:
        """Map (batch, in_features) to (batch, out_features)."""
        residual = x
        for index, (norm, dropout) in enumerate(zip(self.norms, self.dropouts, strict=True)):
            linear = self.get_submodule(str(index))
            x = dropout(self._activation(norm(linear(x))))
            if self.skips and index % 2 == 1:
                x = x + self.skips[index // 2](residual)
                residual = x
        return x


class TransformerLayer(nn.Module):
    """A pre-norm transformer encoder layer. It has no positional encoding, so it is permutation-equivariant.

    `nn.TransformerEncoderLayer` has other parameter names than checkpoints hold, and fused attention rounds
    differently, which would change seeded results.
    """

    def __init__(self, width: int, num_heads: int) -> None:
        super().__init__()
        self._num_heads = num_heads
        self.norm = nn.LayerNorm(width)
        self.mix = orthogonal_linear(width, 3 * width, gain=1.0)  # the query, key and value projections
        self.out = orthogonal_linear(width, width, gain=0.5)  # the output projection
        self.feed = nn.Sequential(  # the feed-forward block
            nn.LayerNorm(width),
            orthogonal_linear(width, 2 * width),
            nn.SiLU(),
            orthogonal_linear(2 * width, width, gain=0.5),
        )

    def forward(self, tokens: Tensor, mask: Tensor | None = None) -> Tensor:
        """Map (batch, tokens, width) to the same shape.

        `mask` is (batch, tokens), and is true for the tokens to attend to. Each sample needs at least one.
        """
        projected = self.mix(self.norm(tokens)).unflatten(2, (3, self._num_heads, -1))
        queries, keys, values = projected.permute(2, 0, 3, 1, 4)  # each (batch, heads, tokens, head size)
        scores = queries @ keys.transpose(2, 3) * queries.shape[3] ** -0.5  # (batch, heads, tokens, tokens)
        if mask is not None:
            scores = scores.masked_fill(~mask[:, None, None, :], -torch.inf)
        attended = (scores.softmax(dim=3) @ values).transpose(1, 2).flatten(2)  # (batch, tokens, width)
        tokens = tokens + self.out(attended)
        output: Tensor = tokens + self.feed(tokens)
        return output


class RecurrentLayer(nn.Module):
    """A GRU or an LSTM whose state is zeroed between episodes.

    Its output is its input concatenated with the hidden state, so the current observation need not pass the cell.
    """

    def __init__(self, in_features: int, settings: NetworkSettings) -> None:
        super().__init__()
        size = settings.memory_size
        self._is_lstm = settings.memory == "lstm"
        self.read = orthogonal_linear(in_features, size, gain=1.0)  # the input projection
        self.cell = nn.LSTMCell(size, size) if self._is_lstm else nn.GRUCell(size, size)
        nn.init.orthogonal_(self.cell.weight_hh)
        # The LSTM's forget gate and the GRU's update gate both come second. This bias favours keeping the state.
        nn.init.constant_(self.cell.bias_hh[size : 2 * size], 1.0)

    def forward(self, x: Tensor, state: Tensor, not_done: Tensor | None) -> tuple[Tensor, Tensor]:
        """Return the output, (steps × sequences, in_features + memory_size), and the state after the last step.

        Args:
            x: (steps × sequences, in_features), time-major.
            state: (sequences, memory_size). An LSTM's is twice as wide: the hidden state and then the cell state.
            not_done: (steps, sequences), 0 where a step ends its episode. None means that there is one step.
        """
        inputs = torch.tanh(self.read(x)).float()
        steps = [inputs] if not_done is None else inputs.chunk(len(not_done))
        hidden_states = []
        with torch.autocast(inputs.device.type, enabled=False):  # rounding errors would add up from step to step
            for step, step_inputs in enumerate(steps):
                if step > 0 and not_done is not None:
                    state = state * not_done[step - 1, :, None]
                if self._is_lstm:
                    hidden, cell_state = self.cell(step_inputs, state.chunk(2, dim=1))
                    state = torch.cat([hidden, cell_state], dim=1)
                else:
                    state = hidden = self.cell(step_inputs, state)
                hidden_states.append(hidden)
        return torch.cat([x, torch.cat(hidden_states).to(x.dtype)], dim=1), state


class TimeFiLM(nn.Module):
    """FiLM (Perez and others, 2018): a scale and a shift for each feature, computed from the time left.

    It starts close to the identity.
    """

    _DECAY_RATES = (2.0, 8.0, 32.0)  # exp(-rate × time left) resolves the last moments ever more finely
    _HIDDEN_SIZE = 32

    def __init__(self, num_features: int) -> None:
        super().__init__()
        # The two layers of the FiLM generator.
        self.read = orthogonal_linear(1 + len(self._DECAY_RATES), self._HIDDEN_SIZE, gain=4.0)
        self.gate = orthogonal_linear(self._HIDDEN_SIZE, 2 * num_features, gain=0.3)

    def forward(self, x: Tensor, time_left: Tensor) -> Tensor:
        """Modulate (batch, features) by the fraction of time left, (batch,), which is from 0 to 1."""
        decays = [torch.exp(-rate * time_left) for rate in self._DECAY_RATES]
        time_features = torch.stack([2 * time_left - 1, *decays], dim=1)
        scale, shift = self.gate(torch.tanh(self.read(time_features))).chunk(2, dim=1)
        modulated: Tensor = x * 2 * torch.sigmoid(scale) + shift
        return modulated


class PointerAttention(nn.Module):
    """Logits for the rows of a set by additive attention, as in pointer networks (Vinyals and others, 2015).

    A row has one logit if the action chooses a row, and two ("off" and "on") if it has a switch for each row.
    """

    def __init__(self, in_features: int, width: int, logits_per_row: int) -> None:
        super().__init__()
        self.query = orthogonal_linear(in_features, width, gain=1.0)
        self.key = orthogonal_linear(width, width, gain=1.0)
        self.score = orthogonal_linear(width, logits_per_row, POLICY_GAIN)

    def forward(self, x: Tensor, rows: Tensor, present: Tensor) -> Tensor:
        """Map (batch, in_features), (batch, rows, width) and (batch, rows) to (batch, rows × logits_per_row)."""
        logits = self.score(functional.silu(self.query(x)[:, None] + self.key(rows)))
        select_logits = torch.where(present, logits[:, :, -1], _ABSENT_LOGIT)  # a row's last logit selects it
        return torch.cat([logits[:, :, :-1], select_logits[:, :, None]], dim=2).flatten(1)
