"""Records, tables and the helpers over them, compiled and in plain Python."""

from typing import Annotated

import numba
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from playmill import InputError, kit
from playmill.kit.record_types import dtype_of
from playmill.kit.rng import next_word, stream_offsets


class Card(kit.Record):
    rank: kit.i8
    worth: kit.f64
    marks: Annotated[kit.Array[bool], 2]


class Pile(kit.Record):
    cards: Annotated[kit.Array[Card], 8]
    keys: Annotated[kit.Array[kit.i32], 8]
    rng: kit.Rng


class Table(kit.Record):
    flag: bool
    piles: Annotated[kit.Array[Pile], 2]
    grid: Annotated[kit.Array[kit.f32], 2, 3]


def both_ways(function):
    """Run a test with `function` as plain Python, and compiled. Compiling is left out of the quick tests."""
    compiled = pytest.param(numba.njit(function), id="compiled", marks=pytest.mark.slow)
    return pytest.mark.parametrize("run", [pytest.param(function, id="plain"), compiled])


def pile_of(ranks):
    pile = kit.records(Pile, 1)[0]
    for index, rank in enumerate(ranks):
        pile.cards[index].rank, pile.cards[index].worth, pile.keys[index] = rank, index, rank
    return pile


def contents(pile, count):
    return [(int(pile.cards[index].rank), int(pile.cards[index].worth)) for index in range(count)]


ranks = st.lists(st.integers(-5, 5), min_size=2, max_size=8)


@both_ways(lambda pile, count: kit.sort(pile.cards, pile.keys, count))
@given(ranks)
def test_sort_is_stable_and_moves_whole_records(run, ranks):
    pile = pile_of(ranks)
    expected = sorted(contents(pile, len(ranks)))
    run(pile, len(ranks))
    assert contents(pile, len(ranks)) == expected
    assert list(pile.keys[: len(ranks)]) == sorted(ranks)


@both_ways(lambda pile, count: kit.sort(pile.keys, pile.keys, count))
@given(ranks)
def test_numbers_sort_as_their_own_keys(run, ranks):
    pile = pile_of(ranks)
    run(pile, len(ranks))
    assert list(pile.keys[: len(ranks)]) == sorted(ranks)


def rearrange(pile, count):
    kit.swap(pile.cards, 0, count - 1)
    kit.copy(pile.cards[1], pile.cards[0])
    return kit.remove(pile.cards, 0, count)


@both_ways(rearrange)
@given(ranks)
def test_swap_copy_and_remove_match_a_list(run, ranks):
    pile = pile_of(ranks)
    expected = contents(pile, len(ranks))
    expected[0], expected[-1] = expected[-1], expected[0]
    expected[1] = expected[0]
    assert contents(pile, run(pile, len(ranks))) == expected[1:]


@pytest.mark.slow
def test_shuffle_makes_every_order_equally_likely():
    pile, shuffle = pile_of([0, 1, 2]), numba.njit(lambda pile: kit.shuffle(pile.rng, pile.cards, 3))
    orders = []
    for _ in range(1200):
        pile.cards[:3] = pile_of([0, 1, 2]).cards[:3]
        shuffle(pile)
        orders.append(str(contents(pile, 3)))
    counts = np.unique(orders, return_counts=True)[1]
    assert len(counts) == 6
    assert stats.chisquare(counts).pvalue > 1e-3


@both_ways(lambda rng: next_word(rng))
def test_streams_are_splitmix64(run):
    rng = kit.records(kit.Rng, 1)[0]
    assert [int(run(rng)) for _ in range(2)] == [0xE220A8397B1DCDAF, 0x6E789E6AA1B965F4]


def draw(rng, out):
    for row in out:
        row[0], row[1], row[2] = kit.uniform(rng, -2.0, 4.0), kit.normal(rng), kit.below(rng, 5)


@both_ways(draw)
def test_draws_follow_their_distributions(run):
    out = np.zeros((5000, 3))
    run(kit.records(kit.Rng, 1)[0], out)
    assert stats.kstest(out[:, 0], stats.uniform(-2, 6).cdf).pvalue > 1e-3
    assert stats.kstest(out[:, 1], "norm").pvalue > 1e-3
    assert stats.chisquare(np.bincount(out[:, 2].astype(int), minlength=5)).pvalue > 1e-3
    assert out[:, 2].max() == 4


def test_every_nested_stream_is_found():
    table = kit.records(Table, 1)
    for offset in stream_offsets(dtype_of(Table)):
        table.view(np.uint8, np.ndarray)[offset : offset + 8] = 255
    assert table.piles.rng.splitmix_word.tolist() == [[2**64 - 1] * 2]
    assert table.view(np.uint8, np.ndarray).sum() == 16 * 255
    assert table.grid.shape == (1, 2, 3)


@pytest.mark.parametrize("annotation", [list[int], str, kit.Array[int], Annotated[kit.Array[int], 0]])
def test_a_field_of_no_fixed_size_is_named(annotation):
    with pytest.raises(InputError, match=r"Loose\.things"):
        dtype_of(type("Loose", (kit.Record,), {"__annotations__": {"things": annotation}}))


def test_tables_refuse_what_compiled_code_cannot_read():
    class Loose(kit.Tables):
        names: list

    with pytest.raises(InputError, match=r"Loose\.names holds a list"):
        Loose(names=["a"])
