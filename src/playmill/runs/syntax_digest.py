"""A digest of one Python file's game code, and the modules that this code imports.

It is taken from the syntax tree, so comments, docstrings, layout and line endings do not count. Nor does the part of a
script that starts training, so a game stays the same when the learning rate beside it changes.
"""

import ast
import functools
import hashlib
import json
import re
import warnings
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from playmill.utils.disk_cache import cached_bytes

_COMMANDS = frozenset(
    {"audit", "bench", "check", "compare", "evaluate", "export", "play", "report", "resume", "sweep", "train", "watch"}
)
_FUNCTIONS = (ast.FunctionDef, ast.AsyncFunctionDef)
_ENTRY_POINT = re.compile(r"[A-Za-z_][\w.]*:[\w./-]+")


def digest_file(source: bytes, name: str | None) -> tuple[str, list[str]]:
    """The digest of the code that `name` needs, or of all definitions, and its imports, as in "a.b" and "..c"."""
    key = hashlib.sha256(_own_digest() + repr(name).encode() + source).hexdigest()
    digest, imports = json.loads(cached_bytes(f"source digest {key}", lambda: _digest_as_json(source, name)))
    return digest, imports


@functools.cache
def _own_digest() -> bytes:
    return hashlib.sha256(Path(__file__).read_bytes()).digest()


def _digest_as_json(source: bytes, name: str | None) -> bytes:
    try:
        with warnings.catch_warnings(action="ignore"):  # importing the file gives them once
            tree = ast.parse(source)
        code = _game_code(tree, name)
        text = repr(_plain(code))
    except (SyntaxError, ValueError, RecursionError):  # a file that is imported only later, or never
        return json.dumps([hashlib.sha256(source).hexdigest(), []]).encode()
    imports = sorted({module for node in code for module in _imports(node)})
    return json.dumps([hashlib.sha256(ascii(text).encode()).hexdigest(), imports]).encode()


def _game_code(tree: ast.Module, name: str | None) -> list[ast.AST]:
    """The statements that act when the file is imported, and the definitions that they or `name` lead to."""
    commands = _command_names(tree)
    counted: list[ast.AST] = []
    definitions: list[ast.AST] = []
    for statement in tree.body:
        if _is_main_guard(statement) or _command_calls(statement, commands):
            inner = [node for node in ast.walk(statement) if not _command_calls(node, commands)]
            definitions += [node for node in inner if _defined_names(node)]
            counted += _game_expressions(statement, commands)
        elif name is not None and _defined_names(statement) and not _may_register(statement):
            definitions.append(statement)
        elif not _is_docstring(statement):
            counted.append(statement)
    used = {name, *(used_name for node in counted for used_name in _used_names(node))}
    while needed := [node for node in definitions if _defined_names(node) & used]:
        definitions = [node for node in definitions if node not in needed]
        counted += needed
        used.update(used_name for node in needed for used_name in _used_names(node))
    return sorted(counted, key=lambda node: getattr(node, "lineno", 0))


def _command_names(tree: ast.Module) -> set[str]:
    """How this file would spell a call of playmill's commands."""
    names = set()
    for node in ast.walk(tree):
        if isinstance(node, ast.Import):
            packages = [alias.asname or "playmill" for alias in node.names if alias.name.startswith("playmill")]
            names |= {f"{package}.{command}" for package in packages for command in _COMMANDS}
        elif isinstance(node, ast.ImportFrom) and node.module == "playmill":
            names |= {alias.asname or alias.name for alias in node.names if alias.name in _COMMANDS}
    return names


def _command_calls(node: ast.AST, commands: set[str]) -> list[ast.Call]:
    if not commands or isinstance(node, ast.ClassDef):
        return []
    return [call for call in ast.walk(node) if isinstance(call, ast.Call) and ast.unparse(call.func) in commands]


def _game_expressions(statement: ast.stmt, commands: set[str]) -> list[ast.expr]:
    """Games that are made in the very call that trains them, as in `train(lambda: Maze(size=5))`."""
    arguments = [call.args[0] for call in _command_calls(statement, commands) if call.args]
    return [argument for argument in arguments if isinstance(argument, ast.Lambda | ast.Call)]


def _is_main_guard(statement: ast.stmt) -> bool:
    return isinstance(statement, ast.If) and ast.unparse(statement.test) == "__name__ == '__main__'"


def _is_docstring(node: object) -> bool:
    return isinstance(node, ast.Expr) and isinstance(node.value, ast.Constant)


def _may_register(statement: ast.stmt) -> bool:
    """A decorator or a base class can put a definition to use without its name."""
    return bool(getattr(statement, "decorator_list", None) or getattr(statement, "bases", None))


def _defined_names(node: ast.AST) -> set[str]:
    """Empty unless all that the node does is to give names a value."""
    if isinstance(node, (*_FUNCTIONS, ast.ClassDef)):
        return {node.name}
    if isinstance(node, ast.Assign | ast.AnnAssign):
        targets = node.targets if isinstance(node, ast.Assign) else [node.target]
        names = [target.id for target in targets if isinstance(target, ast.Name)]
        return set(names) if len(names) == len(targets) else set()
    return set()


def _used_names(node: ast.AST) -> set[str]:
    return {inner.id for inner in ast.walk(node) if isinstance(inner, ast.Name)}


def _imports(node: ast.AST) -> Iterator[str]:
    """A name after `from ... import` may be a module too, and so may text, as in an entry point."""
    for inner in ast.walk(node):
        if isinstance(inner, ast.Import):
            yield from (alias.name for alias in inner.names)
        elif isinstance(inner, ast.ImportFrom):
            prefix = "." * inner.level + (f"{inner.module}." if inner.module else "")
            yield from (prefix + alias.name for alias in inner.names)
        elif isinstance(inner, ast.Constant) and _ENTRY_POINT.fullmatch(str(inner.value)):
            yield str(inner.value).partition(":")[0]
        elif isinstance(inner, ast.Call) and ast.unparse(inner.func).endswith("import_module"):
            yield from (str(argument.value) for argument in inner.args[:1] if isinstance(argument, ast.Constant))


def _plain(value: Any) -> Any:
    """The tree as lists. Unlike `ast.dump`, it leaves out empty fields, of which each Python version has others."""
    if isinstance(value, list):
        return [_plain(item) for item in value if not _is_docstring(item)]
    if not isinstance(value, ast.AST):
        return value
    fields = [(name, _plain(field)) for name, field in ast.iter_fields(value) if field is not None and field != []]
    return [type(value).__name__, fields]
