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
    from playmill.api.advice import Advisor
    from playmill.api.evaluation import audit, evaluate
    from playmill.api.experiments import compare, report, sweep
    from playmill.api.games import bench, check, list_games, new
    from playmill.api.matches import match
    from playmill.api.policies import export, load
    from playmill.api.ranking import ActionRanker, ActionReturn, RankedAction
    from playmill.api.training import resume, train
    from playmill.api.viewer import play, watch
    from playmill.diagnostics.audit.audit import Audit
    from playmill.diagnostics.audit.findings import AuditFinding
    from playmill.diagnostics.bench import Speed
    from playmill.diagnostics.check.findings import Checkup, Finding
    from playmill.diagnostics.scaffold import NewGame
    from playmill.evaluation.match import Match
    from playmill.evaluation.result import Evaluation, LevelResult
    from playmill.evaluation.statistics import Estimate
    from playmill.experiments.compare import Comparison
    from playmill.experiments.sweep.sweep import Sweep
    from playmill.search.beam import BeamSearch
    from playmill.search.go_explore import GoExplore, Trajectory
    from playmill.training.callback import Callback, Iteration, RolloutView, RunInfo
    from playmill.training.diagnosis import Diagnosis
    from playmill.training.result import TrainingResult
    from playmill.ui.report.page import Report
    from playmill.ui.watch import Viewing

# The module of each name above. It is imported on first use, so that `playmill --help` does not wait for Numba.
_LAZY_IMPORTS = {
    "ActionRanker": "playmill.api.ranking",
    "ActionReturn": "playmill.api.ranking",
    "Advisor": "playmill.api.advice",
    "Audit": "playmill.diagnostics.audit.audit",
    "AuditFinding": "playmill.diagnostics.audit.findings",
    "Callback": "playmill.training.callback",
    "Checkup": "playmill.diagnostics.check.findings",
    "Comparison": "playmill.experiments.compare",
    "CurriculumResult": "playmill.algorithms.start_states.curriculum",
    "Diagnosis": "playmill.training.diagnosis",
    "Estimate": "playmill.evaluation.statistics",
    "Evaluation": "playmill.evaluation.result",
    "LevelResult": "playmill.evaluation.result",
    "Export": "playmill.agents.export.onnx_file",
    "Finding": "playmill.diagnostics.check.findings",
    "BeamSearch": "playmill.search.beam",
    "GoExplore": "playmill.search.go_explore",
    "Iteration": "playmill.training.callback",
    "Match": "playmill.evaluation.match",
    "NewGame": "playmill.diagnostics.scaffold",
    "Policy": "playmill.agents.policy",
    "RankedAction": "playmill.api.ranking",
    "Report": "playmill.ui.report.page",
    "RolloutView": "playmill.training.callback",
    "RunInfo": "playmill.training.callback",
    "Speed": "playmill.diagnostics.bench",
    "Sweep": "playmill.experiments.sweep.sweep",
    "TrainingResult": "playmill.training.result",
    "Trajectory": "playmill.search.go_explore",
    "Viewing": "playmill.ui.watch",
    "audit": "playmill.api.evaluation",
    "bench": "playmill.api.games",
    "check": "playmill.api.games",
    "compare": "playmill.api.experiments",
    "evaluate": "playmill.api.evaluation",
    "export": "playmill.api.policies",
    "list_games": "playmill.api.games",
    "load": "playmill.api.policies",
    "match": "playmill.api.matches",
    "new": "playmill.api.games",
    "play": "playmill.api.viewer",
    "report": "playmill.api.experiments",
    "resume": "playmill.api.training",
    "sweep": "playmill.api.experiments",
    "train": "playmill.api.training",
    "watch": "playmill.api.viewer",
}

__all__ = [
    "ActionRanker", "ActionReturn", "Advisor", "Audit", "AuditFinding", "BeamSearch", "Callback", "Checkup",
    "Comparison", "CurriculumResult", "Diagnosis", "Estimate", "Evaluation", "Export", "Finding", "GameError",
    "GoExplore", "InputError", "Iteration", "LevelResult", "Match", "NewGame", "PlaymillError", "Policy",
    "RankedAction", "Report", "RolloutView", "RunInfo", "Speed", "Sweep", "TrainingResult", "Trajectory", "Viewing",
    "audit", "bench", "check", "compare", "evaluate", "export", "list_games", "load", "match", "new", "play", "report",
    "resume", "sweep", "train", "watch",
]  # fmt: skip


if not TYPE_CHECKING:  # a type checker that saw `__getattr__` would accept any misspelt name

    def __getattr__(name: str) -> Any:
        if name not in _LAZY_IMPORTS:
            raise AttributeError(f"module 'playmill' has no attribute {name!r}")
        return getattr(importlib.import_module(_LAZY_IMPORTS[name]), name)

    def __dir__() -> list[str]:
        return __all__
