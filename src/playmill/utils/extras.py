"""Optional packages: asking for what needs one gives the command that installs it."""

import importlib.util

from playmill.errors import InputError


def require(why: str, *packages: str) -> None:
    if missing := [package for package in packages if importlib.util.find_spec(package) is None]:
        names = " ".join(package.replace("_", "-") for package in missing)
        raise InputError(f"{why} needs the extra `lab`. Install what is missing with: pip install {names}")
