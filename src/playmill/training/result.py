"""`TrainingResult`, which `train` and `resume` return."""

import functools
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from playmill.agents.policy import Policy
from playmill.algorithms.start_states.curriculum import CurriculumResult
from playmill.evaluation.result import Evaluation
from playmill.evaluation.statistics import Estimate
from playmill.runs.policy_source import LoadedPolicy, PolicySource
from playmill.training.diagnosis import Diagnosis


@dataclass(frozen=True)
class TrainingResult:
    """The result of a finished run.

    Attributes:
        run: The run's folder.
        steps: The env steps that were trained on.
        seconds: The time spent collecting and updating. It leaves out start-up, compiling, evaluating and saving.
        learner: The backend that trained the network, "fused" or "torch".
        weights_sha256: A checksum of the final weights. It is equal for runs that learned exactly the same.
        evaluation: The greedy evaluation of the final weights, on episodes that neither training nor the choice of the
            best checkpoint saw. It is None if `final_episodes` is 0.
        curriculum: How far the run got through the game's stages, if it has any.
        seed: The run's seed.
        rank: This process's rank under torchrun. Only rank 0 writes the run and evaluates it.
        diagnosis: The main thing that went wrong or could go better, if there is one. `report` gives them all.
        reached_target: Whether the run stopped early at `stop_at_return` or `stop_at_success`. It is None without them.
        rating: In a game against opponents, the final policy's Elo rating, on a scale on which random play has 0.
    """

    run: Path
    steps: int
    seconds: float
    learner: str
    weights_sha256: str
    evaluation: Evaluation | None
    curriculum: CurriculumResult | None = None
    seed: int = 1
    rank: int = 0
    diagnosis: Diagnosis | None = None
    reached_target: bool | None = None
    rating: Estimate | None = None
    _policy_source: PolicySource = field(kw_only=True, repr=False, compare=False)

    @functools.cached_property
    def policy(self) -> Policy:
        """The final policy. It is held in memory, and knows its game, so `evaluate` and `watch` take it as it is."""
        return LoadedPolicy(self._policy_source)

    @property
    def steps_per_second(self) -> float:
        return self.steps / self.seconds

    def to_json(self) -> dict[str, Any]:
        """Return what `train --json` prints, and what the run's result.json holds."""
        return {
            "run": str(self.run),
            "seed": self.seed,
            "steps": self.steps,
            "seconds": self.seconds,
            "steps_per_second": self.steps_per_second,
            "learner": self.learner,
            "weights_sha256": self.weights_sha256,
            "eval": self.evaluation and self.evaluation.to_json(),
            "curriculum": self.curriculum and self.curriculum.to_json(),
            "diagnosis": self.diagnosis and self.diagnosis.to_json(),
            "reached_target": self.reached_target,
            "rating": self.rating and self.rating.to_json(),
        }
