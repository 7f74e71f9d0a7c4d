"""The compiler's options, and the functions that rules get from it."""

import dataclasses
import sys

import numpy as np
import pytest

from playmill import InputError, kit
from playmill.kit.lowlevel import STATUS_OK, Bundle, Job, rule_table
from support import probe, started


class Work(Bundle):
    numbers: np.ndarray


@kit.rule
def cancel(large, small):
    return (large + small) - large


def call_a_rule(work, task, worker):
    work.numbers[2] = cancel(work.numbers[0], work.numbers[1])
    return STATUS_OK


def test_a_rule_does_not_inherit_reordered_arithmetic():
    work = Work(numbers=np.array([1e20, 1.0, -1.0]))
    Job(call_a_rule, work, 1).run(1)
    assert work.numbers[2] == 0.0  # reordered, it would be 1


@kit.rule
def allocate(state, tables):
    state.cue = len(np.zeros(3))


@pytest.mark.slow
def test_rules_compile_without_reference_counting():
    """That option is private to Numba. Without it, this rule would compile."""
    with pytest.raises(InputError, match="`reset` rule cannot be compiled"):
        started(dataclasses.replace(probe("bandit"), reset=allocate))


def return_nothing(bits):
    pass


def count_and_scale(scale, bits):
    return scale * kit.count_bits(bits)


def find_lowest(bits):
    return kit.lowest_bit(bits)


call_by_index = rule_table([return_nothing, count_and_scale, find_lowest], ("bits", "scale"))


def call_the_table(work, task, worker):
    work.numbers[task] = call_by_index(task, (-8, 0.5))
    return STATUS_OK


def test_a_rule_table_passes_arguments_by_name_in_python_and_compiled():
    compiled, interpreted = Work(numbers=np.ones(3)), Work(numbers=np.ones(3))
    assert Job(call_the_table, compiled, 1).run(3)
    for task in range(3):
        call_the_table(interpreted, task, 0)
    assert compiled.numbers.tolist() == interpreted.numbers.tolist() == [0, 30.5, 3]


@kit.rule
def divide(number):
    return 1 / number


def divide_by_zero(work, task, worker):
    work.numbers[0] = divide(work.numbers[0])
    return STATUS_OK


def test_a_job_fails_and_reports_the_exception_if_its_kernel_calls_a_rule_that_raises(monkeypatch):
    reported = []
    monkeypatch.setattr(sys, "unraisablehook", lambda report: reported.append(report.exc_type))
    assert not Job(divide_by_zero, Work(numbers=np.zeros(1)), 1).run(1)
    assert reported == [ZeroDivisionError]
