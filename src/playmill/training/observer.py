"""How training tells the world what it is doing."""

import logging
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

from playmill.evaluation.evaluate import Evaluation
from playmill.kit.stages import Stage


class RunInfo(NamedTuple):
    name: str
    about: str
    mask_source: str | None
    folder: Path
    learner: str
    threads: int
    ranks: int
    workers: int | None  # None for a compiled game
    parameters: int
    bytes: int  # of memory, roughly
    where: str  # the device and precision, if the learner has a choice
    stages: Sequence[Stage]  # of its curriculum
    choices: Sequence[str]  # sentences on what presets and the architecture chose for the user


class Observer:
    """Only logs warnings. Override what you need."""

    def started(self, info: RunInfo) -> None: ...

    def updated(self, steps: int, progress: float, metrics: Mapping[str, float]) -> None:
        """After each round of PPO. `progress` runs from 0 to 1; docs/runs.md lists the metrics."""

    def stage_changed(self, steps: int, passed: int, promoted: bool) -> None:
        """`passed` stages now stand as passed."""

    def warned(self, message: str) -> None:
        logging.getLogger("playmill").warning(message)

    def evaluated(self, steps: int, evaluation: Evaluation, is_best: bool) -> None: ...

    def stopped(self) -> None:
        """Called however training ends, before the final evaluation."""
