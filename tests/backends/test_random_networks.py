"""On random observation spaces, settings and graphs, the fused backend and ONNX export agree with PyTorch."""

import contextlib
from unittest import mock

import numpy as np
import onnxruntime
import pytest
import torch
from gymnasium import spaces
from hypothesis import assume, given, settings
from hypothesis import strategies as st

from playmill.agents.export.builder import OnnxBuilder
from playmill.agents.export.network import add_network
from playmill.algorithms.minibatches import minibatches
from playmill.backends.fused.kernels.matmul import BLOCK_SHAPES
from playmill.backends.fused.network import FusedNetwork
from playmill.backends.torch import ops as torch_ops
from playmill.nn import input_ops, ops
from playmill.nn.graph import Graph, Outputs
from support.backends import OBJECTIVE, Learners, random_env_spec
from support.games import POOLED_SHELF, shelf

pytestmark = pytest.mark.slow

NUM_ENVS = 5
NUM_STEPS = 7
SIZES = {"num_envs": NUM_ENVS, "num_steps": NUM_STEPS, "workers": 0}
NUM_ROWS = 6  # of the set that pointers choose among

# Around one and two SIMD vectors, and around a panel of the weights.
widths = st.integers(1, 35) | st.integers(63, 70)
blocks = st.sampled_from(list(BLOCK_SHAPES))
activations = st.sampled_from(["tanh", "relu", "silu"])


@contextlib.contextmanager
def away_from_kinks():
    """Reject an example that fails while a ReLU's input is so close to 0 that rounding decides its gradient."""
    distances = [1.0]

    def relu(x):
        distances.append(x.detach().abs().min().item())
        return torch.relu(x)

    try:
        with mock.patch.dict(torch_ops._ACTIVATIONS, relu=relu):
            yield
    except AssertionError:
        assume(not 0 < min(distances) < 3e-7)
        raise


def assert_export_agrees(learners):
    model = learners.model
    builder = OnnxBuilder()
    inputs = {"observations": learners.observations} | ({"memory": learners.memory} if model.memory_size else {})
    names = [builder.input(name, array.shape[1:], np.float32) for name, array in inputs.items()]
    policy, next_memory = add_network(builder, model, names[0], names[1] if model.memory_size else None)
    builder.output("policy", policy, [model.action.width], np.float32)
    if next_memory:
        builder.output("next_memory", next_memory, [model.memory_size], np.float32)
    exported = onnxruntime.InferenceSession(builder.serialize()).run(None, inputs)

    memory = learners.memory.copy()
    expected, _ = FusedNetwork(model, 1).predict(learners.observations, memory=memory)
    for actual, array in zip(exported, [expected, memory], strict=False):
        np.testing.assert_allclose(actual, array, rtol=2e-4, atol=5e-5)


@st.composite
def grids(draw):
    height, width = draw(st.sampled_from([(3, 4), (10, 10), (13, 17), (26, 27), (66, 64)]))
    channels = draw(st.integers(1, 2 if height == 3 else 4))
    shape = draw(st.sampled_from([(channels, height, width), (height, width, channels)]))
    # The last range is so much wider than its values that they are standardised.
    return draw(
        st.sampled_from([spaces.Box(0, 255, shape, np.uint8), spaces.Box(-1, 3, shape), spaces.Box(0, 0.01, shape)])
    )


@st.composite
def observation_fields(draw):
    fields = {
        "numbers": spaces.Box(-3, 5, (draw(widths),)),
        "time": spaces.Box(-0.2, 1.2, (1,)),
        "amount": spaces.Box(-50, 50, (1,)),
        "kind": spaces.MultiDiscrete([4]),
        "things": spaces.Box(-2, 9, (NUM_ROWS, draw(st.integers(1, 18)))),
        "things_present": spaces.MultiBinary(NUM_ROWS),
    }
    if draw(st.booleans()):
        fields["names"] = spaces.MultiDiscrete([draw(st.sampled_from([3, 200]))] * draw(st.integers(1, 4)))
    if draw(st.booleans()):
        fields["grid"] = draw(grids())
    if draw(st.booleans()):
        num_rows = draw(st.sampled_from([1, 15, 16, 35]))
        fields |= {"crowd": spaces.Box(0, 1, (num_rows, 2)), "crowd_present": spaces.MultiBinary(num_rows)}
    if draw(st.booleans()):
        num_nodes = draw(st.integers(1, 9))
        num_edges = draw(st.integers(1, 20))
        fields["web_nodes"] = spaces.Box(0, 1, (num_nodes, 3))
        fields["web_nodes_present"] = spaces.MultiBinary(num_nodes)
        fields["web_edges_present"] = spaces.MultiBinary(num_edges)
        fields["web_ends"] = spaces.Box(-1, num_nodes, (num_edges, 2), np.int32)
        if draw(st.booleans()):
            fields["web_edges"] = spaces.Box(0, 1, (num_edges, 2))
            fields["web_types"] = spaces.MultiDiscrete([3] * num_edges)
    return fields


@st.composite
def network_settings(draw):
    num_heads = draw(st.integers(1, 3))
    chosen = {
        "hidden": tuple(draw(st.lists(widths, max_size=4))),
        "activation": draw(activations),
        "sharing": draw(st.sampled_from(["none", "encoders", "all"])),
        "residual": draw(st.booleans()),
        "layer_norm": draw(st.booleans()),
        "dropout": draw(st.sampled_from([0.0, 0.3])),
        "embedding": draw(st.sampled_from([0, 5, 16])),
        "convolution": tuple(draw(st.lists(st.integers(1, 35), max_size=3))),
        "center_channel": draw(st.sampled_from([None, 0])),
        "set_layers": draw(st.integers(0, 2)),
        "set_encoder": draw(st.sampled_from(["attention", "pooling"])),
        "graph_layers": draw(st.integers(0, 2)),
        "graph": draw(st.sampled_from(["attention", "convolution"])),
        "fusion": draw(st.sampled_from(["concatenation", "attention"])),
        "attention_heads": num_heads,
        "encoder_width": num_heads * draw(st.sampled_from([5, 8, 16, 19])),
        "frames": draw(st.sampled_from([1, 2, 9])),
        "memory": draw(st.sampled_from(["none", "gru", "lstm", "mingru"])),
        "memory_size": draw(widths),
        "memory_span": draw(st.integers(1, NUM_STEPS)),
        "dueling": draw(st.booleans()),
        "quantiles": draw(st.sampled_from([0, 3, 51])),
        "auxiliary": tuple(draw(st.lists(st.sampled_from(["death", "time_to_goal", "amount", "kind"]), unique=True))),
        "time_gate": draw(st.sampled_from([None, "time"])),
    }
    if chosen["layer_norm"]:  # over one or two numbers, LayerNorm turns rounding errors into large ones
        chosen["hidden"] = tuple(width + 3 for width in chosen["hidden"])
    if chosen["set_layers"] and draw(st.booleans()):
        chosen["pointers"] = ("action=things",)
    return chosen


@settings(max_examples=30)
@given(observation_fields(), network_settings(), st.data())
def test_any_settings_on_any_observation(fields, network, data):
    choices = [spaces.Discrete(NUM_ROWS + 13), spaces.MultiBinary(NUM_ROWS)]
    action_space = data.draw(st.sampled_from(choices + ([] if "pointers" in network else [spaces.Box(-1, 1, (3,))])))
    spec = random_env_spec(fields, action_space)
    if "grid" in fields and network["center_channel"] == 0:
        network["center_channel"] = min(fields["grid"].shape) - 1
    learners = Learners(spec, data.draw(blocks), noise=0.3, threads=data.draw(st.integers(1, 3)), **SIZES, **network)

    span = None if network["memory"] == "none" else network["memory_span"]
    rows = next(minibatches(learners.rollout, data.draw(st.integers(1, 3)), span, np.random.default_rng(0)))
    objective = OBJECTIVE._replace(clip_coef_vf=data.draw(st.sampled_from([None, 0.05])))
    with away_from_kinks():
        learners.assert_agree(rows, objective)
    assert_export_agrees(learners)


@pytest.mark.parametrize("encoder", ["attention", "pooling"])
def test_a_set_whose_rows_have_ids(encoder):
    learners = Learners(shelf(), num_envs=NUM_ENVS, num_steps=NUM_STEPS, **POOLED_SHELF | {"set_encoder": encoder})
    learners.assert_agree()
    assert_export_agrees(learners)


def random_graph(model, draw):
    """Return a graph in which each op reads any earlier ones that fit, so that many have several readers or none."""
    (things,) = model.fields.sets
    mask = input_ops.RowMask(things)
    vectors = [input_ops.FlatInput(model.fields.flat, 1)]
    sets = [input_ops.SetInput(things, mask)]
    grids = [ops.Conv("first", input_ops.GridInput(model.fields.grids[0], 1), draw(st.integers(1, 20)), 3, 1, 1)]

    def linear(name, x, width):
        return ops.Linear(name, x, width, gain=1.0)

    def extend(name, tensors):
        x = draw(st.sampled_from(tensors))
        others = st.sampled_from([other for other in tensors + vectors if other.width == x.width])
        builders = [
            lambda: linear(name, x, draw(st.sampled_from([3, 16, 21]))),
            lambda: ops.Activate(x, draw(activations)),
            lambda: ops.LayerNorm(name, x),
            lambda: ops.Add(x, draw(others)),
            lambda: ops.Add(x, ops.Learned(name, (x.width,))),
            lambda: ops.Concat([x, draw(st.sampled_from(tensors))]),
        ]
        if tensors is sets:
            builders.append(lambda: ops.Attention(ops.Concat([x, x, x]), 1))
            builders.append(lambda: ops.Rows(ops.Concat([draw(others), x], "rows"), 1, 1 + x.rows))
        else:
            builders.append(lambda: ops.FiLM(x, linear(name, draw(st.sampled_from(vectors)), 2 * x.width)))
            builders.append(lambda: ops.Pool(draw(st.sampled_from(sets)), mask))
            builders.append(lambda: ops.Flatten(draw(st.sampled_from(sets))))
            builders.append(lambda: linear(name, draw(st.sampled_from(grids)), 21))
        tensors.append(draw(st.sampled_from(builders))())

    for index in range(draw(st.integers(1, 4))):
        x = draw(st.sampled_from(grids))
        kernel_size = draw(st.integers(1, min(4, *x.shape[:2])))
        geometry = (kernel_size, draw(st.integers(1, 3)), draw(st.integers(0, kernel_size - 1)))
        grids.append(ops.Conv(f"conv{index}", x, draw(st.integers(1, 20)), *geometry))
        grids.append(ops.Activate(grids[-1], draw(activations)))
    for index in range(draw(st.integers(4, 16))):
        extend(f"layer{index}", draw(st.sampled_from([vectors, sets])))

    last = [*vectors[-2:], ops.Pool(sets[-1], mask), linear("from_grid", grids[-1], 4)]
    policy = ops.Linear("policy", ops.Concat(last), model.action.width, gain=0.1)
    return Graph(Outputs(policy, linear("value", draw(st.sampled_from(vectors)), 1)), 0)


@settings(max_examples=30)
@given(blocks, st.data())
def test_any_graph(block, data):
    fields = {
        "numbers": spaces.Box(-3, 5, (21,)),
        "things": spaces.Box(-2, 9, (NUM_ROWS, 15)),
        "things_present": spaces.MultiBinary(NUM_ROWS),
        "grid": spaces.Box(0, 1, (2, 7, 6)),
    }
    learners = Learners(
        random_env_spec(fields, spaces.Discrete(5)),
        block,
        make_graph=lambda model: random_graph(model, data.draw),
        set_layers=1,
        convolution=(1,),
        threads=2,
        **SIZES,
    )
    with away_from_kinks():
        learners.assert_agree()
    assert_export_agrees(learners)
