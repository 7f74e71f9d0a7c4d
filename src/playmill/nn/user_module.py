"""Resolving the `architecture` argument, which is a built-in name, `FILE.py:NAME`, or a user's module class."""

from typing import Any

from playmill.envs.user_modules import import_named
from playmill.errors import InputError, quote, suggest
from playmill.nn.model import Model, require_torch
from playmill.nn.settings import ARCHITECTURES

ArchitectureLike = str | type


def find_architecture(architecture: Any) -> tuple[str, type | None]:
    """Return the architecture's name, and its class if it is a user's own. That may import the user's file."""
    if isinstance(architecture, type):
        return f"{architecture.__module__}:{architecture.__name__}", architecture
    if isinstance(architecture, str) and architecture.strip().lower() in ARCHITECTURES:
        return architecture.strip().lower(), None
    if not isinstance(architecture, str) or ":" not in architecture:
        raise InputError(
            f"There is no architecture {quote(architecture)}. {suggest(str(architecture), ARCHITECTURES)} "
            "To use your own, give a subclass of torch.nn.Module, or FILE.py:NAME."
        )
    require_torch("An architecture of your own")
    name, module = import_named(architecture)
    if not isinstance(module, type):
        raise InputError(f"{architecture} is not a class. An architecture is a subclass of torch.nn.Module.")
    return name, module


def stored_module(model: Model, architecture: ArchitectureLike | None) -> type | None:
    """Return the module class that the user names for a stored model, or None if they name no class.

    The names need not match, since the user's file may have moved. But it is an error to give a module for a built-in
    architecture, or the other way round.
    """
    if architecture is None:
        return None
    name, module = find_architecture(architecture)
    is_custom = module is not None
    if is_custom != model.architecture.is_custom and name != model.architecture.name:
        raise InputError(f"The policy was trained with the architecture {quote(model.architecture.name)}, not {name}.")
    return module
