"""Seeds the random generators that an env would not seed in `reset`: its own, and the global ones.

Otherwise copies that were made alike would all play the same episodes.
"""

import collections
import gc
import random
import sys
import types
from collections.abc import Callable, Iterator, Sequence, Sized
from typing import Any, NamedTuple

import numpy as np
from gymnasium.vector import SyncVectorEnv
from numpy.random.mtrand import get_bit_generator, set_bit_generator

from playmill.envs.python.wrappers import layers_of

MAX_OBJECTS = 5000  # that are looked at for each env, the nearest first
MAX_ITEMS = 1024  # of a container that is looked into

_LIBRARIES = sys.stdlib_module_names | {"gymnasium", "numba", "numpy", "pettingzoo", "playmill", "scipy", "torch"}
_LEAVES = (str, bytes, int, float, complex, types.NoneType, types.CodeType, np.ndarray, np.generic)


class Source(NamedTuple):
    """One generator, whatever its library."""

    seed: Callable[[int], object]
    get_state: Callable[[], Any]
    set_state: Callable[[Any], object]


class Generators:
    """Some generators, and the states that they were found in."""

    def __init__(self, sources: list[Source]) -> None:
        self._sources = sources
        self._states = [source.get_state() for source in sources]

    @classmethod
    def of_process(cls) -> "Generators":
        """Those behind the functions of `random` and `np.random`."""
        python = Source(random.seed, random.getstate, random.setstate)
        numpy = Source(np.random.seed, lambda: np.random.get_state(legacy=False), np.random.set_state)
        return cls([python, numpy])

    @classmethod
    def of_envs(cls, envs: Sequence[Any]) -> list["Generators"]:
        """For each env, those that it holds or that its code names. One that is shared goes to the first."""
        return [cls(sources) for sources in _search_copies(envs, {})]

    def seed(self, *entropy: int) -> None:
        """Each gets a stream of its own."""
        if self._sources:
            seeds = np.random.SeedSequence(entropy).generate_state(len(self._sources)).tolist()
            for source, seed in zip(self._sources, seeds, strict=True):
                source.seed(seed)

    def restore(self) -> None:
        """The user's program may draw from the same generators, and must not get the same numbers after every run."""
        for source, state in zip(self._sources, self._states, strict=True):
            source.set_state(state)


class GlobalsByEnv:
    """Gives each env a state of its own for `np.random` and `random`, so that no episode depends on its neighbours."""

    def __init__(self, env: Any) -> None:
        """`env` is one of the copies."""
        self._first_bit_generator = get_bit_generator()
        self._bit_generators: dict[int, np.random.MT19937] = collections.defaultdict(np.random.MT19937)
        # Swapping the state of `random` costs more than a cheap env's step, so it is done only for code that names it.
        seen: dict[int, object] = {}
        _search_copies([env], seen)
        self._swaps_python = id(random) in seen or id(random.seed.__self__) in seen  # type: ignore[attr-defined]
        self._python_states: dict[int, Any] = {}
        self._current: int | None = None

    def switch_to(self, number: int) -> None:
        set_bit_generator(self._bit_generators[number])
        if self._swaps_python and number != self._current:
            if self._current is not None:
                self._python_states[self._current] = random.getstate()
            if number in self._python_states:
                random.setstate(self._python_states[number])
        self._current = number

    def close(self) -> None:
        set_bit_generator(self._first_bit_generator)


def _search_copies(envs: Sequence[Any], seen: dict[int, object]) -> list[list[Source]]:
    """If the first has no generator, the others are taken to have none, as an env may hold large tables."""
    first = _search(envs[0], seen)
    return [first] + [_search(env, seen) if first else [] for env in envs[1:]]


def _search(env: Any, seen: dict[int, object]) -> list[Source]:
    """Breadth first. `seen` holds all that has been looked at, by identity."""
    sources = []
    inner = layers_of(env)[-1]
    if isinstance(inner, SyncVectorEnv):
        sources = [source for found in _search_copies(inner.envs, seen) for source in found]
    queue = collections.deque([env])
    limit = len(seen) + MAX_OBJECTS
    while queue and len(seen) < limit:
        value = queue.popleft()
        if issubclass(type(value), _LEAVES) or id(value) in seen:
            continue
        seen[id(value)] = value
        source = _as_source(value)
        if source is None:
            queue.extend(_neighbours(value))
        else:
            sources.append(source)
    return sources


def _as_source(value: Any) -> Source | None:
    """By `type`, since `isinstance` would run the code of a proxy."""
    kind = type(value)
    if issubclass(kind, np.random.RandomState) and value.get_state(legacy=False)["bit_generator"] == "MT19937":
        return Source(value.seed, value.get_state, value.set_state)  # it also keeps a spare normal draw
    if issubclass(kind, np.random.BitGenerator):  # each Generator holds one

        def set_state(state: Any) -> None:
            value.state = state

        return Source(lambda seed: set_state(kind(seed).state), lambda: value.state, set_state)
    if issubclass(kind, random.Random) and not issubclass(kind, random.SystemRandom):
        return Source(value.seed, value.getstate, value.setstate)
    torch = sys.modules.get("torch")
    if torch is not None and (value is torch or kind is torch.Generator):
        generator = torch.default_generator if value is torch else value
        return Source(generator.manual_seed, generator.get_state, generator.set_state)
    return None


def _neighbours(value: Any) -> Iterator[Any]:
    """What a value holds, and for the user's functions also the globals that they name."""
    kind = type(value)
    if issubclass(kind, types.ModuleType):
        return
    if issubclass(kind, type):
        if not _is_library(value.__module__):
            yield from vars(value).values()
            yield from value.__bases__
    elif kind is types.FunctionType:
        yield from (value.__closure__, value.__defaults__, value.__kwdefaults__)
        if not _is_library(value.__module__):
            yield from _globals_named(value.__globals__, list(_names_in(value.__code__)))
    elif not issubclass(kind, list | tuple | dict | set | frozenset | collections.deque) or _is_small(value):
        yield from gc.get_referents(value)


def _globals_named(namespace: dict[str, Any], names: list[str]) -> Iterator[Any]:
    """Also those of the user's other modules, as in `dice.RNG`."""
    for value in (namespace[name] for name in names if name in namespace):
        yield value
        if type(value) is types.ModuleType and not _is_library(value.__name__):
            yield from (vars(value)[name] for name in names if name in vars(value))


def _names_in(code: types.CodeType) -> Iterator[str]:
    yield from code.co_names
    for constant in code.co_consts:
        if isinstance(constant, types.CodeType):  # a comprehension or an inner function
            yield from _names_in(constant)


def _is_library(module: object) -> bool:
    return str(module).partition(".")[0] in _LIBRARIES


def _is_small(container: Sized) -> bool:
    return len(container) <= MAX_ITEMS
