"""A digest of the game code in one Python file, and a list of the modules that this code imports.

The digest is taken from the syntax tree, so comments, docstrings, layout and line endings do not count. Nor does the
part of a script that starts training, so a game stays the same when the learning rate beside it changes.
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

# The public functions that use a game. A statement that calls one is not part of the game.
_COMMANDS = frozenset(
    {"audit", "bench", "check", "compare", "evaluate", "export", "play", "report", "resume", "sweep", "train", "watch"}
)
_ENTRY_POINT = re.compile(r"[A-Za-z_][\w.]*:[\w./-]+")  # as in "package.module:Name"


def digest_file(source: bytes, name: str | None) -> tuple[str, list[str]]:
    """Return the SHA-256 of a file's game code, and the modules that this code imports, as in "a.b" and "..c".

    Args:
        source: The contents of the file.
        name: The top-level name of the game. Definitions that it does not use are left out. With None, all count.
    """
    # Without the cache, one of Gymnasium's envs would add about 0.15 s to the start of every command.
    key = hashlib.sha256(_own_source() + repr(name).encode() + source).hexdigest()
    cached = cached_bytes(f"source digest {key}", lambda: json.dumps(_compute_digest(source, name)).encode())
    digest, imports = json.loads(cached)
    return digest, imports


@functools.cache
def _own_source() -> bytes:
    return Path(__file__).read_bytes()


def _compute_digest(source: bytes, name: str | None) -> tuple[str, list[str]]:
    try:
        with warnings.catch_warnings(action="ignore"):  # importing the file already shows its syntax warnings
            tree = ast.parse(source)
        code = _game_code(tree, name)
        text = repr(_as_lists(code))
    except (SyntaxError, ValueError, RecursionError):  # the game may import this file only later, or never
        return hashlib.sha256(source).hexdigest(), []
    imports = sorted({module for node in code for module in _imports(node)})
    return hashlib.sha256(ascii(text).encode()).hexdigest(), imports


def _game_code(tree: ast.Module, name: str | None) -> list[ast.AST]:
    """Return the nodes that go into the digest: statements with side effects, and the definitions that are used.

    A definition is used if `name` or one of those statements refers to it, directly or through other definitions.
    """
    commands = _command_names(tree)
    counted: list[ast.AST] = []
    definitions: list[ast.AST] = []  # each counts only if its name is used
    for statement in tree.body:
        if _is_main_guard(statement) or _command_calls(statement, commands):
            inner_nodes = [node for node in ast.walk(statement) if not _command_calls(node, commands)]
            definitions += [node for node in inner_nodes if _defined_names(node)]
            counted += _inline_games(statement, commands)
        elif name is not None and _defined_names(statement) and not _may_register_itself(statement):
            definitions.append(statement)
        elif not _is_docstring(statement):
            counted.append(statement)

    used_names = {name, *_used_names(counted)}
    while needed := [node for node in definitions if _defined_names(node) & used_names]:
        definitions = [node for node in definitions if node not in needed]
        counted += needed
        used_names |= _used_names(needed)
    return sorted(counted, key=lambda node: getattr(node, "lineno", 0))


def _command_names(tree: ast.Module) -> set[str]:
    """Return the ways in which a file can spell playmill's commands, given its imports, such as "pm.train"."""
    names = set()
    for node in ast.walk(tree):
        if isinstance(node, ast.Import):
            packages = [
                alias.asname or "playmill" for alias in node.names if alias.name.partition(".")[0] == "playmill"
            ]
            names |= {f"{package}.{command}" for package in packages for command in _COMMANDS}
        elif isinstance(node, ast.ImportFrom) and node.module == "playmill":
            names |= {alias.asname or alias.name for alias in node.names if alias.name in _COMMANDS}
    return names


def _command_calls(node: ast.AST, commands: set[str]) -> list[ast.Call]:
    """Return the calls of playmill's commands in a node. A class is skipped, because it may be the game itself."""
    if not commands or isinstance(node, ast.ClassDef):
        return []
    return [call for call in ast.walk(node) if isinstance(call, ast.Call) and ast.unparse(call.func) in commands]


def _inline_games(statement: ast.stmt, commands: set[str]) -> list[ast.expr]:
    """Return the games that are made inside a command's call, as in `train(lambda: Maze(size=5))`."""
    arguments = [call.args[0] for call in _command_calls(statement, commands) if call.args]
    return [argument for argument in arguments if isinstance(argument, ast.Lambda | ast.Call)]


def _is_main_guard(statement: ast.stmt) -> bool:
    return isinstance(statement, ast.If) and ast.unparse(statement.test) == "__name__ == '__main__'"


def _is_docstring(node: object) -> bool:
    return isinstance(node, ast.Expr) and isinstance(node.value, ast.Constant)


def _may_register_itself(statement: ast.stmt) -> bool:
    """Return whether a definition has a decorator or a base class, either of which may register it for use."""
    return bool(getattr(statement, "decorator_list", None) or getattr(statement, "bases", None))


def _defined_names(node: ast.AST) -> set[str]:
    """Return the names that a node defines, or none if it does anything else, such as set an attribute."""
    if isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef | ast.ClassDef):
        return {node.name}
    if isinstance(node, ast.Assign | ast.AnnAssign):
        targets = node.targets if isinstance(node, ast.Assign) else [node.target]
        names = [target.id for target in targets if isinstance(target, ast.Name)]
        return set(names) if len(names) == len(targets) else set()
    return set()


def _used_names(nodes: list[ast.AST]) -> set[str]:
    return {inner.id for node in nodes for inner in ast.walk(node) if isinstance(inner, ast.Name)}


def _imports(node: ast.AST) -> Iterator[str]:
    """Yield every name in a node that may be an imported module, including those in entry points."""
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


def _as_lists(value: Any) -> Any:
    """Return a syntax tree as nested lists, without docstrings.

    Unlike `ast.dump`, this leaves out empty fields, which differ from one Python version to the next.
    """
    if isinstance(value, list):
        return [_as_lists(item) for item in value if not _is_docstring(item)]
    if not isinstance(value, ast.AST):
        return value
    fields = [(name, _as_lists(field)) for name, field in ast.iter_fields(value) if field is not None and field != []]
    return [type(value).__name__, fields]
