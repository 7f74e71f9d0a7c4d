"""The settings that shape a network, and the named architectures, each of which is a set of them."""

import dataclasses
from dataclasses import dataclass
from typing import Any, Literal

from playmill.errors import InputError, quote
from playmill.utils.settings import check_ranges, flag

Activation = Literal["tanh", "relu", "silu"]

CLOCK = "clock"

_MAX_LAYERS = 256
_WIDEST = 2**20


@dataclass(frozen=True, kw_only=True)
class PerceptronSettings:
    hidden: tuple[int, ...] = (64, 64)
    """The width of each hidden layer."""
    value_hidden: tuple[int, ...] | None = None
    """The same for the value network, if it has its own and they should differ."""
    activation: Activation = "tanh"
    """What follows each hidden layer."""
    sharing: Literal["none", "encoders", "all"] = "none"
    """What the policy and the value have in common: nothing, the encoders and memory, or the hidden layers too."""


@dataclass(frozen=True, kw_only=True)
class NetworkSettings(PerceptronSettings):
    """Any of these that is not at its default needs the torch learner."""

    residual: bool = False
    """Add a skip around every two hidden layers."""
    layer_norm: bool = False
    """Normalise each hidden layer before its activation."""
    dropout: float = 0.0
    """The share of each hidden layer that training drops."""

    embedding: int = 0
    """Learn this many numbers for each id. 0 takes ids one-hot."""
    convolution: tuple[int, ...] = ()
    """The channels of each convolution over grids and pictures. With none, they are taken flat."""
    set_layers: int = 0
    """Layers of attention over each set. With none, sets are taken flat."""
    graph_layers: int = 0
    """Rounds of messages along each graph's edges. With none, graphs are taken flat."""
    graph: Literal["attention", "convolution"] = "attention"
    """How a node weighs its messages."""
    fusion: Literal["concatenation", "attention"] = "concatenation"
    """How the fields' encodings are joined."""
    encoder_width: int = 64
    """The numbers for each row, node or fused field."""
    attention_heads: int = 4
    """They must divide the encoder width."""

    frames: int = 1
    """Show the network this many of the latest observations' grids and flat fields."""
    memory: Literal["none", "gru", "lstm"] = "none"
    """A recurrent layer after the encoders."""
    memory_size: int = 128
    """Its width."""

    dueling: bool = False
    """Also fit the advantage of the action taken, as a second stream of the value network."""
    quantiles: int = 0
    """Learn this many quantiles of the return, such as 51, whose mean is the value."""
    auxiliary: tuple[str, ...] = ()
    """Also learn to predict these: death, time_to_goal, or a field of the observation, which is then hidden."""
    time_gate: str | None = None
    """Gate the last layers by the time left: "clock" for the step limit, or a field that holds its share."""
    pointers: tuple[str, ...] = ()
    """PART=SET scores that action part's first options, or its switches, one for each row of the set."""

    @property
    def beyond_perceptron(self) -> list[str]:
        """The settings that are not at a perceptron's value."""
        own = dataclasses.fields(NetworkSettings)[len(dataclasses.fields(PerceptronSettings)) :]
        return [flag(field.name) for field in own if getattr(self, field.name) != field.default]

    def check_sizes(self) -> None:
        for widths in (self.hidden, self.value_hidden or (), self.convolution):
            if len(widths) > _MAX_LAYERS or min(widths, default=1) < 1:
                raise InputError(f"A network takes up to {_MAX_LAYERS} widths of at least 1, not {quote(widths)}.")
            if self.beyond_perceptron and max(widths, default=1) > _WIDEST:
                raise InputError(f"A layer may be {_WIDEST:,} wide. Lower hidden, value-hidden or convolution.")
        check_ranges(self, ["set_layers", "graph_layers"], 0, _MAX_LAYERS)
        check_ranges(self, ["frames"], 1, _MAX_LAYERS)
        check_ranges(self, ["embedding", "quantiles"], 0, _WIDEST)
        check_ranges(self, ["encoder_width", "attention_heads", "memory_size"], 1, _WIDEST)
        check_ranges(self, ["dropout"], 0, 0.9)

    def check_network(self) -> None:
        self.check_sizes()
        if self.encoder_width % self.attention_heads:
            raise InputError(f"attention-heads is {self.attention_heads}, which must divide encoder-width.")
        if self.sharing == "all" and self.value_hidden is not None:
            raise InputError("value-hidden needs a separate value network. Use --sharing encoders or none, or drop it.")


_PLAIN = {field.name: field.default for field in dataclasses.fields(NetworkSettings)}
_BY_KIND = _PLAIN | {"embedding": 16, "convolution": (16, 32, 32), "set_layers": 1, "graph_layers": 2}

# A preset's learning rate suits its own small network, so the larger ones bring theirs.
ARCHITECTURES: dict[str, dict[str, Any]] = {
    "mlp": {name: value for name, value in _PLAIN.items() if name not in ("hidden", "value_hidden", "activation")},
    "baseline": _PLAIN | {"hidden": (256, 256, 128), "activation": "relu", "sharing": "all", "learning_rate": 5e-4},
    "resnet": _BY_KIND
    | {"hidden": (512, 512, 384, 256, 256), "value_hidden": (512, 384, 256), "activation": "silu"}
    | {"residual": True, "layer_norm": True, "dropout": 0.1, "dueling": True, "learning_rate": 3e-4},
    "attention": _BY_KIND
    | {"hidden": (128, 128), "activation": "silu", "layer_norm": True, "sharing": "encoders"}
    | {"fusion": "attention", "learning_rate": 1e-3},
    "cnn": _BY_KIND | {"hidden": (256,), "activation": "relu", "sharing": "all", "learning_rate": 1e-3},
    "recurrent": _BY_KIND | {"hidden": (64,), "sharing": "encoders", "memory": "gru", "learning_rate": 2e-3},
}
ARCHITECTURES["shared"] = ARCHITECTURES["mlp"] | {"sharing": "all", "value_hidden": None}
CUSTOM = _PLAIN | {"hidden": (), "sharing": "encoders", "learning_rate": 1e-3}
"""For a user's own module, which takes the place of the encoders."""
