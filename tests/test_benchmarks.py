"""The benchmarks take too long to run here, so this only checks that what they import from the project exists."""

import ast
import pkgutil
from pathlib import Path

import pytest

BENCHMARKS = Path(__file__).parents[1] / "benchmarks"
PROJECT_PACKAGES = ("playmill", "support")


def project_names(source):
    """Yield the dotted names that a script imports from the project, or reads as `playmill.NAME`."""
    for node in ast.walk(ast.parse(source)):
        match node:
            case ast.Import():
                names = [alias.name for alias in node.names]
            case ast.ImportFrom():
                names = [f"{node.module}.{alias.name}" for alias in node.names]
            case ast.Attribute(value=ast.Name(id="playmill")):
                names = [f"playmill.{node.attr}"]
            case _:
                names = []
        yield from (name for name in names if name.split(".")[0] in PROJECT_PACKAGES)


@pytest.mark.parametrize("script", sorted(BENCHMARKS.rglob("*.py")), ids=lambda script: script.name)
def test_what_a_benchmark_imports_from_the_project_exists(script):
    for name in project_names(script.read_text(encoding="utf-8")):
        pkgutil.resolve_name(name)
