"""What `playmill.kit` offers to games."""

import ast
import inspect
import pkgutil
import subprocess
import sys
import tomllib
from pathlib import Path

import playmill
from playmill import kit

PUBLIC_SUBMODULES = {"cache", "files", "lowlevel", "settings", "text", "typing"}


def test_the_lazy_names_are_those_that_type_checkers_see():
    imports = [node for node in ast.walk(ast.parse(inspect.getsource(kit))) if isinstance(node, ast.ImportFrom)]
    declared = {
        node.module.removeprefix("playmill."): tuple(alias.name for alias in node.names)
        for node in imports
        if node.module.startswith("playmill.")
    }
    assert declared == kit._NAMES_BY_MODULE
    assert sorted(name for names in declared.values() for name in names) == sorted(kit.__all__)


def test_every_module_is_either_public_or_forbidden_to_games():
    pyproject = tomllib.loads((Path(__file__).parents[2] / "pyproject.toml").read_text(encoding="utf-8"))
    contracts = pyproject["tool"]["importlinter"]["contracts"]
    forbidden = {module for contract in contracts for module in contract.get("forbidden_modules", ())}
    packages = {module.name for module in pkgutil.iter_modules(playmill.__path__)}
    assert {name for name in packages if f"playmill.{name}" not in forbidden} == {"games", "kit"}
    submodules = {module.name for module in pkgutil.iter_modules(kit.__path__)}
    assert {name for name in submodules if f"playmill.kit.{name}" not in forbidden} == PUBLIC_SUBMODULES
    assert submodules.isdisjoint(kit.__all__)  # importing such a submodule would hide the name


def test_text_commands_start_without_numba():
    script = f"""
import sys
from playmill.kit import FileName, {", ".join(PUBLIC_SUBMODULES - {"lowlevel"})}
import playmill.games.poe2.commands
assert "numba" not in sys.modules
"""
    subprocess.run([sys.executable, "-c", script], check=True, timeout=300)
