"""Finds and seeds the random generators that an env's `reset` does not seed: its own, and the global ones.

Without this, instances that were made alike would all play the same episodes.
"""

import collections
import gc
import random
import sys
import types
from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np
from gymnasium.vector import SyncVectorEnv
from numpy.random.mtrand import get_bit_generator, set_bit_generator

from playmill.envs.python.wrappers import wrapper_stack

MAX_OBJECTS = 5000  # the search for generators visits at most this many objects for each instance, the nearest first
MAX_CONTAINER_SIZE = 1024  # a larger container is not searched

_LIBRARIES = sys.stdlib_module_names | {"gymnasium", "numba", "numpy", "pettingzoo", "playmill", "scipy", "torch"}
_ATOMIC_TYPES = (str, bytes, int, float, complex, types.NoneType, types.CodeType, np.ndarray, np.generic)
_CONTAINER_TYPES = (list, tuple, dict, set, frozenset, collections.deque)


class RngHandle(NamedTuple):
    """The same three operations on a generator of NumPy, PyTorch or the standard library."""

    seed: Callable[[int], object]
    get_state: Callable[[], Any]
    set_state: Callable[[Any], object]


class RngSet:
    """Some generators, which can be seeded together and later put back into the states that they were found in."""

    def __init__(self, handles: Sequence[RngHandle] = ()) -> None:
        self._handles = handles
        self._original_states = [handle.get_state() for handle in handles]

    def seed(self, *entropy: int) -> None:
        """Give each generator an independent stream."""
        if self._handles:
            seeds = np.random.SeedSequence(entropy).generate_state(len(self._handles)).tolist()
            for handle, seed in zip(self._handles, seeds, strict=True):
                handle.seed(seed)

    def restore(self) -> None:
        """Undo the seeding, or a user's program that shares a generator would draw the same numbers after every run."""
        for handle, state in zip(self._handles, self._original_states, strict=True):
            handle.set_state(state)


def global_rngs() -> RngSet:
    """Return the generators behind the functions of `random` and `np.random`."""
    python = RngHandle(random.seed, random.getstate, random.setstate)
    numpy = RngHandle(np.random.seed, lambda: np.random.get_state(legacy=False), np.random.set_state)
    return RngSet([python, numpy])


def find_rngs(envs: Sequence[Any]) -> list[RngSet]:
    """Return the generators that each instance holds or names in its code. A shared one goes to the first."""
    return [RngSet(handles) for handles in _search_instances(envs, {})]


class GlobalRngSwitcher:
    """Gives each instance its own state of `np.random` and `random`, so that no episode depends on the others."""

    def __init__(self, env: Any) -> None:
        """`env` is any one of the instances."""
        self._original_bit_generator = get_bit_generator()
        self._bit_generators: dict[int, np.random.MT19937] = collections.defaultdict(np.random.MT19937)
        # Swapping the state of `random` costs more than a cheap env's step, so it is done only for code that names it.
        visited: dict[int, object] = {}
        _search_instances([env], visited)
        hidden_instance = random.seed.__self__  # type: ignore[attr-defined]  # reached by `from random import ...`
        self._uses_python_random = id(random) in visited or id(hidden_instance) in visited
        self._python_states: dict[int, Any] = {}
        self._current: int | None = None

    def switch_to(self, index: int) -> None:
        """Make the global generators those of one instance."""
        set_bit_generator(self._bit_generators[index])
        if self._uses_python_random and index != self._current:
            if self._current is not None:
                self._python_states[self._current] = random.getstate()
            if index in self._python_states:
                random.setstate(self._python_states[index])
        self._current = index

    def close(self) -> None:
        set_bit_generator(self._original_bit_generator)


def _search_instances(envs: Sequence[Any], visited: dict[int, object]) -> list[list[RngHandle]]:
    """Search each instance. If the first has no generator, the others are skipped, since a search can be slow."""
    first = _search(envs[0], visited)
    return [first] + [_search(env, visited) if first else [] for env in envs[1:]]


def _search(env: Any, visited: dict[int, object]) -> list[RngHandle]:
    """Search the objects that an env refers to, breadth first. `visited` holds those already seen, by id."""
    handles = []
    inner = wrapper_stack(env)[-1]
    if isinstance(inner, SyncVectorEnv):
        handles = [handle for found in _search_instances(inner.envs, visited) for handle in found]
    queue = collections.deque([env])
    limit = len(visited) + MAX_OBJECTS
    while queue and len(visited) < limit:
        value = queue.popleft()
        if issubclass(type(value), _ATOMIC_TYPES) or id(value) in visited:
            continue
        visited[id(value)] = value
        handle = _handle_for(value)
        if handle is None:
            queue.extend(_referents(value))
        else:
            handles.append(handle)
    return handles


def _handle_for(value: Any) -> RngHandle | None:
    """Return a handle if the value is a generator, or None."""
    kind = type(value)  # `isinstance` would run the code of a proxy object
    if issubclass(kind, np.random.RandomState) and value.get_state(legacy=False)["bit_generator"] == "MT19937":
        return RngHandle(value.seed, value.get_state, value.set_state)  # besides its bits, it holds a spare normal draw
    if issubclass(kind, np.random.BitGenerator):  # each Generator holds one

        def set_state(state: Any) -> None:
            value.state = state

        return RngHandle(lambda seed: set_state(kind(seed).state), lambda: value.state, set_state)
    if issubclass(kind, random.Random) and not issubclass(kind, random.SystemRandom):
        return RngHandle(value.seed, value.getstate, value.setstate)
    torch = sys.modules.get("torch")
    if torch is not None and (value is torch or kind is torch.Generator):
        generator = torch.default_generator if value is torch else value
        return RngHandle(generator.manual_seed, generator.get_state, generator.set_state)
    return None


def _referents(value: Any) -> Iterator[Any]:
    """Yield the objects that a value holds, and for a user's function also the globals that it names."""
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
            yield from _named_globals(value.__globals__, list(_names_in(value.__code__)))
    elif not issubclass(kind, _CONTAINER_TYPES) or len(value) <= MAX_CONTAINER_SIZE:
        yield from gc.get_referents(value)


def _named_globals(namespace: dict[str, Any], names: list[str]) -> Iterator[Any]:
    """Yield the globals with these names, also those of the user's other modules, as in `dice.RNG`."""
    for value in (namespace[name] for name in names if name in namespace):
        yield value
        if type(value) is types.ModuleType and not _is_library(value.__name__):
            yield from (vars(value)[name] for name in names if name in vars(value))


def _names_in(code: types.CodeType) -> Iterator[str]:
    """Yield the global and attribute names that some code uses, also in its comprehensions and inner functions."""
    yield from code.co_names
    for constant in code.co_consts:
        if isinstance(constant, types.CodeType):
            yield from _names_in(constant)


def _is_library(module_name: object) -> bool:
    return str(module_name).partition(".")[0] in _LIBRARIES
