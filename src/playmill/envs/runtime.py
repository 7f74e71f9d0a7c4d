"""The machine's resources for a vector env: threads, workers, the time limit and memory."""

from dataclasses import dataclass
from typing import Self

from playmill.errors import InputError
from playmill.kit.entry_points import RuleMode
from playmill.utils.resources import MAX_THREADS, available_cores, memory_limit
from playmill.utils.settings import check_ranges

DEFAULT_ENV_TIMEOUT = 60.0  # seconds
MAX_WORKERS = 256


@dataclass(frozen=True)
class Runtime:
    """How a vector env is run. None of this changes what happens in the episodes."""

    threads: int = 1
    workers: int | None = None  # processes for Python envs; None decides by measuring
    env_timeout: float | None = DEFAULT_ENV_TIMEOUT  # for one call of a Python env
    mode: RuleMode = "compiled"

    def __post_init__(self) -> None:
        check_ranges(self, ["threads"], 1, MAX_THREADS)
        check_ranges(self, ["workers"], 0, MAX_WORKERS)
        check_ranges(self, ["env_timeout"], 0.01, 10**6)

    @classmethod
    def of(cls, threads: int | None, workers: int | None, env_timeout: float | None, debug: bool) -> Self:
        """Build a runtime from the user's settings. With `threads` None, all available cores are used."""
        return cls(
            threads=available_cores() if threads is None else threads,
            workers=workers,
            env_timeout=env_timeout,
            mode="plain" if debug else "compiled",
        )


def check_memory(needed_bytes: int, remedy: str) -> None:
    """Raise an `InputError` if the system reports a memory limit that leaves less than `needed_bytes` free."""
    limit = memory_limit()
    if limit is not None and needed_bytes > limit.free:
        raise InputError(
            f"These settings need about {needed_bytes / 1e9:,.2f} GB of memory, and {limit.source} leaves "
            f"{limit.free / 1e9:,.2f} GB. {remedy}"
        )
