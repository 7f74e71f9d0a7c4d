"""What a check reports."""

from dataclasses import asdict, dataclass
from typing import Any, Literal


@dataclass(frozen=True)
class Finding:
    kind: str
    severity: Literal["note", "warning", "error"]
    """An error breaks the game's contract. A warning may stop it being learned."""
    message: str


@dataclass(frozen=True)
class Checkup:
    findings: list[Finding]
    steps: int
    episodes: int
    """How many ended in those steps."""
    steps_per_second: float | None
    """On one core, as it would run in training. None if it cannot be played."""

    @property
    def passed(self) -> bool:
        return all(finding.severity != "error" for finding in self.findings)

    def to_json(self) -> dict[str, Any]:
        return {"passed": self.passed, **asdict(self)}
