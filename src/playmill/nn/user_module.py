"""Finds a user's own network module from what the user typed or passed."""

from typing import Any

from playmill.envs.user_modules import import_named
from playmill.errors import InputError, quote, suggest
from playmill.nn.model import Model, require_torch
from playmill.nn.settings import ARCHITECTURES

ArchitectureLike = str | type


def find_architecture(architecture: Any) -> tuple[str, type | None]:
    """Its name, and its class if it is the user's own."""
    if isinstance(architecture, type):
        return f"{architecture.__module__}:{architecture.__name__}", architecture
    if isinstance(architecture, str) and architecture.strip().lower() in ARCHITECTURES:
        return architecture.strip().lower(), None
    if not isinstance(architecture, str) or ":" not in architecture:
        raise InputError(
            f"There is no architecture {quote(architecture)}. {suggest(str(architecture), ARCHITECTURES)} "
            "Your own is a torch.nn.Module's class, or FILE.py:NAME."
        )
    require_torch("An architecture of your own")
    name, module = import_named(architecture)
    if not isinstance(module, type):
        raise InputError(f"{architecture} is not a class. An architecture is a subclass of torch.nn.Module.")
    return name, module


def stored_module(model: Model, architecture: ArchitectureLike | None) -> type | None:
    """The class that the user gives for a stored policy."""
    name, module = (model.architecture.name, None) if architecture is None else find_architecture(architecture)
    if (module is not None) != model.architecture.is_custom and name != model.architecture.name:
        raise InputError(f"The policy was trained with the architecture {quote(model.architecture.name)}, not {name}.")
    return module
