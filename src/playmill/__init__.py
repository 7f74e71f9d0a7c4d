"""Train agents to play games with PPO, and learn truthfully whether they learned.

The names here, those of `playmill.kit`, `playmill.envs` and `playmill.sb3`, and a game's documented ones are
public. Everything else may change.
"""

import importlib
from typing import TYPE_CHECKING, Any

from playmill.errors import GameError, InputError, PlaymillError

if TYPE_CHECKING:
    from playmill.agents.export.onnx_file import Export
    from playmill.agents.policy import Policy
    from playmill.algorithms.start_states.curriculum import CurriculumResult
    from playmill.api.experiments import compare, report, sweep
    from playmill.api.functions import (
        audit,
        bench,
        check,
        evaluate,
        export,
        list_games,
        load,
        new,
        play,
        resume,
        train,
        watch,
    )
    from playmill.diagnostics.audit.audit import Audit
    from playmill.diagnostics.audit.case import AuditFinding
    from playmill.diagnostics.bench import Speed
    from playmill.diagnostics.check.findings import Checkup, Finding
    from playmill.diagnostics.scaffold import NewGame
    from playmill.evaluation.evaluate import Evaluation
    from playmill.evaluation.statistics import Estimate
    from playmill.experiments.compare import Comparison
    from playmill.experiments.sweep.sweep import Sweep
    from playmill.training.diagnosis import Diagnosis
    from playmill.training.run import TrainingResult
    from playmill.ui.report.page import Report
    from playmill.ui.watch import Viewing
else:

    def __getattr__(name: str) -> Any:
        """Imports on first use, so that `playmill --help` does not wait for Numba."""
        if name not in _HOMES:
            raise AttributeError(f"module 'playmill' has no attribute {name!r}")
        return getattr(importlib.import_module(f"playmill.{_HOMES[name]}"), name)


_HOMES = {
    "Audit": "diagnostics.audit.audit",
    "AuditFinding": "diagnostics.audit.case",
    "Checkup": "diagnostics.check.findings",
    "Comparison": "experiments.compare",
    "CurriculumResult": "algorithms.start_states.curriculum",
    "Diagnosis": "training.diagnosis",
    "Estimate": "evaluation.statistics",
    "Evaluation": "evaluation.evaluate",
    "Export": "agents.export.onnx_file",
    "Finding": "diagnostics.check.findings",
    "NewGame": "diagnostics.scaffold",
    "Policy": "agents.policy",
    "Report": "ui.report.page",
    "Speed": "diagnostics.bench",
    "Sweep": "experiments.sweep.sweep",
    "TrainingResult": "training.run",
    "Viewing": "ui.watch",
    "audit": "api.functions",
    "bench": "api.functions",
    "check": "api.functions",
    "compare": "api.experiments",
    "evaluate": "api.functions",
    "export": "api.functions",
    "list_games": "api.functions",
    "load": "api.functions",
    "new": "api.functions",
    "play": "api.functions",
    "report": "api.experiments",
    "resume": "api.functions",
    "sweep": "api.experiments",
    "train": "api.functions",
    "watch": "api.functions",
}

__all__ = [
    "Audit", "AuditFinding", "Checkup", "Comparison", "CurriculumResult", "Diagnosis", "Estimate", "Evaluation",
    "Export", "Finding", "GameError", "InputError", "NewGame", "PlaymillError", "Policy", "Report", "Speed", "Sweep",
    "TrainingResult", "Viewing",
    "audit", "bench", "check", "compare", "evaluate", "export", "list_games", "load", "new", "play", "report",
    "resume", "sweep", "train", "watch",
]  # fmt: skip
