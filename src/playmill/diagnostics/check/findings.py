"""The result of a check."""

from dataclasses import asdict, dataclass
from typing import Any, Literal


@dataclass(frozen=True)
class Finding:
    """One thing that `check` noticed about a game.

    Attributes:
        kind: A fixed name for scripts to test, such as "seed" or "endless".
        severity: "error" if the game breaks its contract, "warning" if an agent may be unable to learn it, and "note"
            for a plain fact.
        message: What was seen, and what to do about it.
    """

    kind: str
    severity: Literal["note", "warning", "error"]
    message: str


@dataclass(frozen=True)
class Checkup:
    """The result of `check`.

    Attributes:
        findings: What was found, with errors first and notes last.
        steps: The number of random steps that were played, over all envs.
        episodes: The number of episodes that ended in those steps.
        steps_per_second: The game's speed on one core, or None if a fault stopped the check before it was measured.
    """

    findings: list[Finding]
    steps: int
    episodes: int
    steps_per_second: float | None

    @property
    def passed(self) -> bool:
        """Whether no finding is an error."""
        return all(finding.severity != "error" for finding in self.findings)

    def to_json(self) -> dict[str, Any]:
        """Return what `playmill check --json` prints."""
        return {"passed": self.passed, **asdict(self)}
