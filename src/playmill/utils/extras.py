"""Checks that an optional package is installed, before a feature that needs it starts."""

import importlib.util

from playmill.errors import InputError


def require(feature: str, *modules: str) -> None:
    """Raise an `InputError` with the command to run, if any of these modules of the extra `lab` is missing.

    `feature` starts the message, as in "A report".
    """
    missing = [module.replace("_", "-") for module in modules if importlib.util.find_spec(module) is None]
    if missing:
        raise InputError(
            f"{feature} needs the extra `lab`. Install what is missing with: pip install {' '.join(missing)}"
        )
