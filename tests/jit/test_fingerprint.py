"""The compile cache's key changes with everything that machine code depends on, and with little else."""

import dis
import itertools
import runpy
import sys
from types import ModuleType

import pytest

from playmill.jit import bytecode, fingerprint, view_checks
from playmill.kit import entry_points

GAME = '''
"""A game."""
import enum

import numpy as np

import helper
from playmill import kit
from playmill.jit.compiler import compiled_as, fastmath

BONUS = 1
UNUSED = 1
WEIGHTS = np.array([1, 2], np.int32)
Kind = enum.IntEnum("Kind", {"COIN": 1})

@compiled_as(lambda value: value + 10)
def special(value):
    return value + 100

def adder(amount):
    return kit.rule(lambda value: value + amount)

add_one, add_two = adder(1), adder(2)

@kit.rule
def points(state, scale=2, *, offset=3):
    total = state.unrelated * scale + offset
    if total > 5:
        state.total = total + BONUS + WEIGHTS[0] + Kind.COIN

@kit.rule
def unrelated(state):
    return 7

@kit.rule
def step(state):
    points(state)
    state.total += special(1) + add_one(1) + add_two(1) + add_one(2)
    return helper.cost(kit.below(state.rng, 6)) + helper.TAX
'''
HELPER = """
from playmill import kit

TAX = 4
SPARE = 4

@kit.rule
def cost(roll):
    return roll * 8
"""


@pytest.fixture
def key_of(tmp_path, monkeypatch):
    """Return a function that gives the key of `step`, after one replacement in the two sources."""
    numbers = itertools.count()

    def key_of(old="", new="", prelude=""):
        folder = tmp_path / str(next(numbers))
        folder.mkdir()
        assert old in prelude + GAME + HELPER
        (folder / "game.py").write_text((prelude + GAME).replace(old, new))
        (folder / "helper.py").write_text(HELPER.replace(old, new))
        helper = ModuleType("helper")
        vars(helper).update(runpy.run_path(str(folder / "helper.py"), run_name="helper"))
        monkeypatch.setitem(sys.modules, "helper", helper)
        return fingerprint.fingerprint(runpy.run_path(str(folder / "game.py"), run_name="game")["step"])

    return key_of


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ('"""A game."""', '"""Another\n\ngame."""'),
        ("    if total > 5:", "    # A comment.\n\n    if total > 5:  # and another"),
        ("offset=3):\n", 'offset=3):\n    """A docstring,\n\n    of three lines."""\n'),
        ("def cost(roll):", "def cost(roll: int) -> int:"),
        ("return 7", "seven = 7\n    return seven"),
        ("UNUSED = 1", "UNUSED = 2"),
        ("SPARE = 4", "SPARE = 5"),
        ("value + 100", "value + 200"),
        (" total", " subtotal"),
    ],
)
def test_an_edit_that_cannot_change_the_machine_code_keeps_the_key(key_of, old, new):
    assert key_of(old, new) == key_of()


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("total > 5", "total >= 5"),
        ("total > 5", "total > 6"),
        ("total > 5", "total > 5.0"),
        ("state.unrelated", "state.other"),
        ("scale=2", "scale=4"),
        ("offset=3", "offset=4"),
        ("BONUS = 1", "BONUS = True"),
        ("[1, 2]", "[1, 3]"),
        ("np.int32", "np.uint32"),
        ('"COIN": 1', '"COIN": 2'),
        ("value + 10)", "value + 20)"),
        ("adder(2)", "adder(3)"),
        ("add_one(2)", "add_two(2)"),
        ("@kit.rule\ndef points", "@fastmath\ndef points"),
        ("@kit.rule\ndef points", "def points"),
        ("roll * 8", "roll * 9"),
        ("TAX = 4", "TAX = 5"),
        ("kit.below", "kit.uniform"),
        ("state.unrelated * scale + offset", "(state.unrelated * scale\n        + offset)"),  # an error's line may move
    ],
)
def test_an_edit_that_can_change_the_machine_code_changes_the_key(key_of, old, new):
    assert key_of(old, new) != key_of()


def test_all_the_code_of_a_file_that_uses_numba_counts_but_not_its_comments(key_of):
    prelude = "from numba import extending\n"
    assert key_of("return 7", "return 8", prelude) != key_of(prelude=prelude)
    assert key_of("return 7", '"""Seven."""\n    return 7  # seven', prelude) == key_of(prelude=prelude)


def test_a_module_that_is_held_in_a_variable_is_followed():
    keys = []
    step = "def step():\n    alias = helper\n    return alias.SPARE"
    for value in (4, 5):
        namespace = {"helper": ModuleType("helper"), "__name__": "game"}
        namespace["helper"].SPARE = value
        exec(step, namespace)
        keys.append(fingerprint.fingerprint(namespace["step"]))
    assert keys[0] != keys[1]


def test_the_quick_reading_of_bytecode_agrees_with_dis():
    """Bytecode changes with each version of Python. The generated function needs EXTENDED_ARG."""
    namespace = {}
    exec("def wide():\n" + "".join(f"    g{index}.a{index}.call({index}.5)\n" for index in range(300)), namespace)
    for function in (namespace["wide"], entry_points.compile_rules, view_checks._ViewChecker._places_of):
        expected = {}
        for code in bytecode._nested_codes(function.__code__):
            instructions = [each for each in dis.get_instructions(code) if each.opname != "EXTENDED_ARG"]
            for index, instruction in enumerate(instructions):
                if instruction.opname == "LOAD_GLOBAL":
                    following = instructions[index + 1 :]
                    attributes = itertools.takewhile(
                        lambda each: each.opname in ("LOAD_ATTR", "LOAD_METHOD"), following
                    )
                    expected[instruction.argval, *(each.argval for each in attributes)] = None
        assert bytecode.summarize(function.__code__).global_reads == tuple(expected)
