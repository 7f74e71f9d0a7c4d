"""The public names: their signatures, their docstrings and the conversion of their arguments."""

import ast
import inspect
import os
import re
import typing
from collections.abc import Mapping, Sequence
from types import UnionType

import pytest

import playmill
from playmill.api.train_settings import TrainSettings
from playmill.runs.policy_source import PolicyLike
from playmill.training.config import SETTING_GROUPS, Config
from playmill.training.schedules import SCHEDULED_SETTINGS, Schedule
from playmill.utils.settings import setting_types

FUNCTIONS = [name for name in playmill.__all__ if name.islower()]


def test_type_checkers_and_lazy_imports_know_the_same_public_names():
    imports = [node for node in ast.walk(ast.parse(inspect.getsource(playmill))) if isinstance(node, ast.ImportFrom)]
    imported = {alias.name: node.module for node in imports for alias in node.names if node.module != "typing"}
    assert {name: getattr(playmill, name).__module__ for name in playmill.__all__} == imported


@pytest.mark.parametrize("name", FUNCTIONS)
def test_a_public_function_documents_its_arguments_in_order(name):
    function = getattr(playmill, name)
    docstring = inspect.getdoc(function)
    section = docstring.partition("Args:\n")[2].partition("\n\n")[0]
    assert re.findall(r"^ {4}\**(\w+):", section, re.MULTILINE) == list(inspect.signature(function).parameters)
    assert "Returns:" in docstring
    assert "Example:" in docstring


def widened(annotation):
    """Return the type that a caller may pass for a setting of this type."""
    origin, arguments = typing.get_origin(annotation), typing.get_args(annotation)
    if origin is UnionType:
        return widened(arguments[0]) | None
    if origin is tuple:
        return Sequence[arguments[0]]
    return Mapping[arguments] if origin is dict else annotation


def test_the_typed_settings_of_train_are_those_of_the_config():
    expected = {name: widened(annotation) for name, annotation in setting_types(Config).items()}
    expected |= {"architecture": str | type, "init_from": str | os.PathLike[str] | playmill.Policy | None}
    expected["opponent"] = PolicyLike | None
    expected |= dict.fromkeys(SCHEDULED_SETTINGS, float | Schedule)
    assert typing.get_type_hints(TrainSettings) == expected


def test_the_overloads_of_train_have_its_parameters():
    function = inspect.unwrap(playmill.train)
    parameters = dict(inspect.signature(function).parameters, seeds=None)
    overloads = [dict(inspect.signature(each).parameters, seeds=None) for each in typing.get_overloads(function)]
    assert overloads == [parameters] * 2


def test_help_on_train_explains_every_setting():
    grouped = [name for groups in SETTING_GROUPS.values() for group in groups for name in setting_types(group)]
    assert sorted(grouped) == sorted(setting_types(Config))
    assert re.findall(r"^ {4}(\w+)=.*: \w", playmill.train.__doc__, re.MULTILINE) == grouped


def test_arguments_are_converted_as_settings_are():
    assert playmill.evaluate("cartpole@random", episodes=1e1).episodes == 10
    with pytest.raises(playmill.InputError, match="sample must be true or false or none, not 'no'"):
        playmill.evaluate("cartpole@random", sample="no")
