"""Train agents to play games with PPO, and learn truthfully whether they learned.

The names here, those of `playmill.kit`, `playmill.envs` and `playmill.sb3`, and a game's documented ones are
public. Everything else may change.
"""

import importlib
from typing import TYPE_CHECKING, Any

from playmill.errors import GameError, InputError, PlaymillError

if TYPE_CHECKING:
    from playmill.api import audit, bench, check, evaluate, export, list_games, load, new, play, resume, train, watch
    from playmill.experiments import compare, report, sweep
    from playmill.judge.evaluation import Evaluation
    from playmill.judge.statistics import Estimate
    from playmill.lab.audit.auditing import Audit
    from playmill.lab.audit.case import AuditFinding
    from playmill.lab.bench import Speed
    from playmill.lab.check.findings import Checkup, Finding
    from playmill.lab.comparing import Comparison
    from playmill.lab.scaffold import NewGame
    from playmill.lab.sweep.sweeping import Sweep
    from playmill.policy.export.writing import Export
    from playmill.policy.policy import Policy
    from playmill.show.report.page import Report
    from playmill.show.watching import Viewing
    from playmill.train.curriculum import CurriculumResult
    from playmill.train.diagnosis import Diagnosis
    from playmill.train.run import TrainingResult
else:
    # Python names a package's attribute after each subpackage once, when it first imports it. Get that over
    # with, so that the `train/` folder never takes the place of the `train` function.
    importlib.import_module("playmill.train")
    del globals()["train"]

    def __getattr__(name: str) -> Any:
        """Imports on first use, so that `playmill --help` does not wait for Numba."""
        if name not in _HOMES:
            raise AttributeError(f"module 'playmill' has no attribute {name!r}")
        return getattr(importlib.import_module(f"playmill.{_HOMES[name]}"), name)


_HOMES = {
    **dict.fromkeys(
        [
            "audit",
            "bench",
            "check",
            "evaluate",
            "export",
            "list_games",
            "load",
            "new",
            "play",
            "resume",
            "train",
            "watch",
        ],
        "api",
    ),
    **dict.fromkeys(["Checkup", "Finding"], "lab.check.findings"),
    **dict.fromkeys(["compare", "report", "sweep"], "experiments"),
    "Comparison": "lab.comparing",
    "Diagnosis": "train.diagnosis",
    "Report": "show.report.page",
    "Sweep": "lab.sweep.sweeping",
    "Audit": "lab.audit.auditing",
    "AuditFinding": "lab.audit.case",
    "NewGame": "lab.scaffold",
    "Estimate": "judge.statistics",
    "Evaluation": "judge.evaluation",
    "Export": "policy.export.writing",
    "Policy": "policy.policy",
    "Speed": "lab.bench",
    "TrainingResult": "train.run",
    "Viewing": "show.watching",
    "CurriculumResult": "train.curriculum",
}

__all__ = [
    "Audit", "AuditFinding", "Checkup", "Comparison", "CurriculumResult", "Diagnosis", "Estimate", "Evaluation",
    "Export", "Finding", "GameError", "InputError", "NewGame", "PlaymillError", "Policy", "Report", "Speed", "Sweep",
    "TrainingResult", "Viewing",
    "audit", "bench", "check", "compare", "evaluate", "export", "list_games", "load", "new", "play", "report",
    "resume", "sweep", "train", "watch",
]  # fmt: skip
