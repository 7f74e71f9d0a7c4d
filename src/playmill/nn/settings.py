"""The settings that shape a network, and the named architectures, each of which is a set of those settings."""

import dataclasses
from dataclasses import dataclass
from typing import Any, Literal

from playmill.errors import InputError, quote
from playmill.utils.settings import check_ranges

Activation = Literal["tanh", "relu", "silu"]
Cell = Literal["gru", "lstm", "mingru"]

CLOCK = "clock"
"""The value of `time_gate` that takes the time left from the game's step limit."""

_MAX_LAYERS = 256
_MAX_WIDTH = 2**20


@dataclass(frozen=True, kw_only=True)
class ModelSettings:
    """Which network to build, and how its inputs and outputs start out."""

    architecture: str = "mlp"
    """The network: auto, mlp, shared, baseline, resnet, attention, cnn, recurrent, or FILE.py:NAME for your own PyTorch
    module. Each is a set of the other network settings, which you can still change. auto fits them to the game."""
    init_from: str | None = None
    """Start from this policy's network and weights: a run folder, a checkpoint file or GAME@trained. The game's
    settings and the hyperparameters are the new run's own."""
    pca: int | None = None
    """Project the observation's vector fields onto this many principal components, which are found before training."""
    initial_std: float = 0.5
    """The initial standard deviation of continuous actions, in units of their scale."""

    def check_values(self) -> None:
        check_ranges(self, ["pca"], 1, 10**9)
        check_ranges(self, ["initial_std"], 0, above=True)


@dataclass(frozen=True, kw_only=True)
class MLPSettings:
    """The shape of a multilayer perceptron."""

    hidden: tuple[int, ...] = (64, 64)
    """The width of each hidden layer."""
    value_hidden: tuple[int, ...] | None = None
    """The widths of the value network's hidden layers, if they should differ from the policy's."""
    activation: Activation = "tanh"
    """The activation function after each hidden layer."""
    sharing: Literal["none", "encoders", "all"] = "none"
    """What the policy and the value network share: nothing, the encoders and memory, or the hidden layers too."""


@dataclass(frozen=True, kw_only=True)
class HiddenLayerSettings:
    """Additions to the hidden layers."""

    residual: bool = False
    """Add a skip connection around every two hidden layers."""
    layer_norm: bool = False
    """Apply LayerNorm to each hidden layer, before its activation."""
    dropout: float = 0.0
    """The dropout probability of each hidden layer in training."""


@dataclass(frozen=True, kw_only=True)
class EncoderSettings:
    """How ids, grids, sets and graphs in the observation are encoded. Without an encoder, a field is flattened."""

    embedding: int = 0
    """The size of the learned embedding of each id. With 0, ids are one-hot."""
    convolution: tuple[int, ...] = ()
    """The output channels of each convolutional layer over grids and images."""
    center_channel: int | None = None
    """Roll each grid so that the player is in its middle. Give the channel that marks the player, counted from 0."""
    set_layers: int = 0
    """The number of layers of each set's encoder."""
    set_encoder: Literal["attention", "pooling"] = "attention"
    """Whether a set's rows attend to each other, or each is encoded alone and then pooled, which is faster."""
    graph_layers: int = 0
    """The number of message-passing layers over each graph."""
    graph: Literal["attention", "convolution"] = "attention"
    """How a graph's node weighs the messages from its neighbours."""
    fusion: Literal["concatenation", "attention"] = "concatenation"
    """How the encodings of the observation's fields are combined."""
    encoder_width: int = 64
    """The size of the encoding of each row of a set, node of a graph, or field under fusion by attention."""
    attention_heads: int = 4
    """The number of attention heads. It must divide the encoder width."""


@dataclass(frozen=True, kw_only=True)
class MemorySettings:
    """What the network remembers of earlier steps."""

    frames: int = 1
    """Stack the grids and flat fields of this many of the latest observations."""
    memory: Literal["none", "gru", "lstm", "mingru"] = "none"
    """The recurrent layer that follows the encoders."""
    memory_size: int = 128
    """The size of the recurrent layer's hidden state."""


@dataclass(frozen=True, kw_only=True)
class HeadSettings:
    """Outputs besides the usual policy and value heads."""

    dueling: bool = False
    """Also learn the advantage of the action taken, as a second stream of the value network."""
    quantiles: int = 0
    """Learn this many quantiles of the return, such as 51, and use their mean as the value."""
    auxiliary: tuple[str, ...] = ()
    """Auxiliary targets to predict: death, time_to_goal, or a field of the observation, which is then hidden from the
    network."""
    time_gate: str | None = None
    """Scale and shift the last layers by the time left. Give "clock" to count down the game's step limit, or the field
    that holds the fraction of time left."""
    pointers: tuple[str, ...] = ()
    """Pointer heads, each as PART=SET. The action part then picks among the rows of the observation's set: the logit
    of its option or switch number i is computed from row i."""


@dataclass(frozen=True, kw_only=True)
class NetworkSettings(HeadSettings, MemorySettings, EncoderSettings, HiddenLayerSettings, MLPSettings):
    """All that decides a network's shape."""

    @property
    def is_mlp(self) -> bool:
        """Whether all settings outside `MLPSettings` have their defaults."""
        return all(getattr(self, name) == default for name, default in _NON_MLP_DEFAULTS.items())

    def check_values(self) -> None:
        for widths in (self.hidden, self.value_hidden or (), self.convolution):
            if len(widths) > _MAX_LAYERS or min(widths, default=1) < 1:
                raise InputError(f"A network takes up to {_MAX_LAYERS} widths of at least 1, not {quote(widths)}.")
        check_ranges(self, ["set_layers", "graph_layers"], 0, _MAX_LAYERS)
        check_ranges(self, ["frames"], 1, _MAX_LAYERS)
        check_ranges(self, ["embedding", "quantiles", "center_channel"], 0, _MAX_WIDTH)
        check_ranges(self, ["encoder_width", "attention_heads", "memory_size"], 1, _MAX_WIDTH)
        check_ranges(self, ["dropout"], 0, 0.9)

    def check_network(self) -> None:
        """Refuse values that are out of range, and network settings that contradict one another."""
        NetworkSettings.check_values(self)
        if self.encoder_width % self.attention_heads:
            raise InputError(f"attention-heads is {self.attention_heads}, which must divide encoder-width.")
        if self.sharing == "all" and self.value_hidden is not None:
            raise InputError("value-hidden needs a separate value network. Use --sharing encoders or none, or drop it.")


_DEFAULTS = dataclasses.asdict(NetworkSettings())
_NON_MLP_DEFAULTS = {name: value for name, value in _DEFAULTS.items() if not hasattr(MLPSettings, name)}
# These sizes suit a CPU. A run keeps only as many of the convolutions as it takes to shrink its largest grid.
_WITH_ENCODERS = _DEFAULTS | {
    "embedding": 16,
    "convolution": (16, 32, 32),
    "set_layers": 1,
    "graph_layers": 2,
    "encoder_width": 32,
}

# A preset's learning rate suits its own small network, so each larger architecture sets its own.
ARCHITECTURES: dict[str, dict[str, Any]] = {
    "auto": {},  # `training/auto/network.py` chooses its settings for each game
    "mlp": {"sharing": "none", **_NON_MLP_DEFAULTS},
    "baseline": {
        **_DEFAULTS,
        "hidden": (256, 256, 128),
        "activation": "relu",
        "sharing": "all",
        "learning_rate": 5e-4,
    },
    "resnet": {
        **_WITH_ENCODERS,
        "hidden": (512, 512, 384, 256, 256),
        "value_hidden": (512, 384, 256),
        "activation": "silu",
        "residual": True,
        "layer_norm": True,
        "dropout": 0.1,
        "dueling": True,
        "learning_rate": 3e-4,
    },
    "attention": {
        **_WITH_ENCODERS,
        "hidden": (128, 128),
        "activation": "silu",
        "layer_norm": True,
        "sharing": "encoders",
        "fusion": "attention",
        "learning_rate": 1e-3,
    },
    "cnn": {**_WITH_ENCODERS, "hidden": (128,), "activation": "relu", "sharing": "all", "learning_rate": 1e-3},
    "recurrent": {**_WITH_ENCODERS, "hidden": (64,), "sharing": "encoders", "memory": "gru", "learning_rate": 2e-3},
    "shared": {"sharing": "all", "value_hidden": None, **_NON_MLP_DEFAULTS},
}
"""The settings that each named architecture stands for."""

USER_MODULE_SETTINGS = _DEFAULTS | {"hidden": (), "sharing": "encoders", "learning_rate": 1e-3}
"""The settings that go with a user's own module, which takes the place of the encoders."""
