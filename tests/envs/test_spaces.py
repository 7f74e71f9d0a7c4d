"""The conversion of Gymnasium's spaces, observations, actions and masks."""

import json

import numpy as np
import pytest
from gymnasium import spaces
from gymnasium.vector.utils import batch_space, concatenate, create_empty_array
from hypothesis import given
from hypothesis import strategies as st

from playmill import InputError, kit
from playmill.envs.action_kernels import squash_to_bounds
from playmill.envs.spaces.codecs import ObservationWriter
from playmill.envs.spaces.layouts import Spaces
from playmill.envs.spaces.leaves import InvalidValueError, from_leaves, iter_leaves

PLAIN = spaces.Discrete(2)
shapes = st.lists(st.integers(1, 4), max_size=3).map(tuple)
real_ranges = st.sampled_from([(-1, 1), (0, 5), (2, 2), (-np.inf, np.inf), (3, np.inf), (-np.inf, 0)])


@st.composite
def boxes(draw):
    shape, dtype = draw(shapes), draw(st.sampled_from([np.float32, np.float64, np.int16, np.int64, np.uint8]))
    ranges = real_ranges if np.dtype(dtype).kind == "f" else st.sampled_from([(0, 255), (3, 4), (7, 7)])
    size = int(np.prod(shape))
    pairs = np.array(draw(st.lists(ranges, min_size=size, max_size=size) | ranges.map(lambda pair: [pair] * size)))
    return spaces.Box(*(side.reshape(shape).astype(dtype) for side in pairs.T), shape, dtype)


@st.composite
def multi_discretes(draw):
    shape, rng = draw(shapes.filter(len)), np.random.default_rng(draw(st.integers(0, 99)))
    return spaces.MultiDiscrete(rng.integers(1, 5, shape), start=rng.integers(-3, 3, shape) * draw(st.booleans()))


single_spaces = (
    boxes()
    | multi_discretes()
    | st.builds(spaces.Discrete, st.integers(1, 9), start=st.integers(-5, 5))
    | st.builds(spaces.MultiBinary, st.integers(1, 4) | shapes.filter(len))
)
keys = st.sampled_from(["z", "a", "two words", "a.b", "a']['b", "0", 0, "class"])
nested_spaces = st.recursive(
    single_spaces,
    lambda inner: (
        st.lists(inner, max_size=3).map(spaces.Tuple)
        | st.dictionaries(keys, inner, max_size=3).map(lambda children: spaces.Dict(list(children.items())))
    ),
    max_leaves=8,
).filter(lambda space: any(iter_leaves(space, "")))


def samples(space, seed):
    space.seed(seed)
    return [space.sample() for _ in range(3)]


def assert_alike(space, got, expected):
    for leaf in iter_leaves(space, ""):
        np.testing.assert_allclose(leaf.extract(got), leaf.extract(expected), rtol=1e-6)


@given(nested_spaces, st.integers(0, 99))
def test_observations_survive_the_trip_into_rows(space, seed):
    converted, observations = Spaces(space, PLAIN), samples(space, seed)
    codec = converted.observation
    table, batched = np.full((2, 3, converted.observation_layout.size), np.nan, np.float32)
    for row, observation in enumerate(observations):
        ObservationWriter(codec, table).write(row, observation)
    assert codec.find_problem(table) is None
    assert converted.observation_layout.find_problem(table) is None
    for row, observation in enumerate(observations):
        views = zip(codec.leaves, codec.views(table), strict=True)
        values = (view[row] + getattr(leaf.space, "start", 0) for leaf, view in views)
        assert_alike(space, from_leaves(space, values), observation)

    stacked = concatenate(space, observations, create_empty_array(space, 3))
    ObservationWriter(codec, batched).write(slice(None), stacked, (3,))
    assert np.array_equal(batched, table)


@given(nested_spaces, st.integers(0, 99))
def test_actions_survive_the_trip_out_of_slots(space, seed):
    codec, actions = Spaces(PLAIN, space).action, samples(space, seed)
    columns = []
    for leaf in codec.leaves:
        values = np.array([np.ravel(leaf.extract(action) - getattr(leaf.space, "start", 0)) for action in actions])
        is_box = isinstance(leaf.space, spaces.Box)
        columns.append(values.astype(np.float32).view(np.int32) if is_box else values.astype(np.int32))
    slots = np.hstack(columns)
    for got, action in zip(codec.decode_each(slots), actions, strict=True):
        assert space.contains(got)
        assert_alike(space, got, action)
    assert batch_space(space, 3).contains(codec.decode_batch(slots))


@given(nested_spaces, st.sampled_from([-1e4, -0.3, 1e4]))
def test_the_policys_extreme_actions_are_in_the_space(space, sample):
    converted = Spaces(PLAIN, space)
    slots = np.zeros((1, converted.action.num_slots), np.int32)
    for index, slot in enumerate(converted.action_layout.slots):
        if slot.real_index >= 0:
            slots.view(np.float32)[0, index] = squash_to_bounds(sample, slot.low, slot.high)
        else:
            slots[0, index] = (slot.width - 1) * (sample > 0)
    assert converted.action.width == converted.action_layout.width
    assert space.contains(converted.action.decode_each(slots)[0])


@given(nested_spaces)
def test_spaces_survive_being_stored(space):
    converted = Spaces(space, space)
    restored = Spaces.from_json(json.loads(json.dumps(converted.to_json())))
    assert restored.to_json() == converted.to_json()
    assert list(restored.observation_layout.fields.items()) == list(converted.observation_layout.fields.items())
    assert list(restored.action_layout.parts.items()) == list(converted.action_layout.parts.items())


@pytest.mark.parametrize(
    ("space", "words"),
    [
        (spaces.Text(5), "is a Text space"),
        (spaces.Sequence(PLAIN), "is a Sequence space"),
        (spaces.Graph(PLAIN, None), "is a Graph space"),
        (spaces.OneOf([PLAIN, PLAIN]), "is a OneOf space"),
        (spaces.Space(), "is a Space space"),
        (spaces.Discrete(2**40), "is too large"),
    ],
)
def test_a_space_that_cannot_be_supported_is_refused_by_its_name(space, words):
    nested = spaces.Dict(fine=PLAIN, chat=spaces.Tuple([PLAIN, space]))
    for role, pair in (("observation", (nested, PLAIN)), ("action", (PLAIN, nested))):
        with pytest.raises(InputError, match=rf"{role}\['chat'\]\[1\] {words}"):
            Spaces(*pair)


def test_nesting_has_a_limit():
    space = PLAIN
    for _ in range(100):
        space = spaces.Dict(inner=space)
    assert Spaces.from_json(Spaces(space, space).to_json()).observation.size == 1
    with pytest.raises(InputError, match="more than 100 levels"):
        Spaces(spaces.Tuple([space]), PLAIN)


@pytest.mark.parametrize(
    ("shape", "grid"),
    [((8, 6, 3), (3, 8, 6)), ((4, 8, 6), (4, 8, 6)), ((8, 6), (1, 8, 6)), ((2, 8, 6, 3), (6, 8, 6))],
)
def test_images_have_their_channels_first_and_are_divided_by_255(shape, grid):
    converted = Spaces(spaces.Box(0, 255, shape, np.uint8), PLAIN)
    assert converted.observation_layout.fields == {"observation": kit.Grid(*grid, high=255)}
    picture, table = np.zeros(shape, np.uint8), np.zeros((1, converted.observation.size), np.float32)
    picture[(..., 2, 5, slice(None)) if shape[-1] == 3 else (..., 2, 5)] = 9
    ObservationWriter(converted.observation, table).write(0, picture)
    assert (table.reshape(grid)[:, 2, 5] == 9).all()


def test_the_largest_float_is_no_bound():
    largest = np.finfo(np.float32).max
    parts = Spaces(PLAIN, spaces.Box(-largest, largest, (2,))).action_layout.parts
    assert parts == {"action": kit.Real(-np.inf, np.inf, size=2)}


def test_a_mask_may_be_flat_or_nested_but_not_of_another_size():
    action = spaces.Tuple([spaces.MultiDiscrete([2, 3]), spaces.Box(0, 1), spaces.MultiBinary(2)])
    codec, flat = Spaces(PLAIN, action).action, [1, 0, 0, 1, 1, 1, 1, 0, 1]
    for mask in (flat, np.array(flat, bool), (([1, 0], [0, 1, 1]), None, [[1, 1], [0, 1]]), [flat[:5], None, flat[5:]]):
        assert codec.flatten_mask(mask).tolist() == flat
    for mask, words in [
        (flat[1:], "action has 8 entries, not the expected 9"),
        ((flat[:5], None, [1, 2]), r"action\[2\] has 2 entries, not the expected 4"),
        ((([1, 0, 0], [1, 1]), None, None), r"parts of \[3, 2\] entries, not \[2, 3\]"),
        ("all", "not an array"),
    ]:
        with pytest.raises(InvalidValueError, match=words):
            codec.flatten_mask(mask)
