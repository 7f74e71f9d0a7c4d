"""What the detectors of an audit report."""

from dataclasses import asdict, dataclass
from typing import Any, Literal

Severity = Literal["note", "warning", "hack"]
SEVERITIES: tuple[Severity, ...] = ("note", "warning", "hack")


@dataclass(frozen=True)
class AuditFinding:
    """One thing that `audit` noticed about a reward or a policy.

    Attributes:
        kind: A fixed name for scripts to test, such as "paying-loop".
        severity: "hack" for a way to earn more by not doing the task, "warning" for a sign of trouble, and "note" for
            a plain fact.
        message: What was seen, and what to do about it.
        evidence: The numbers behind the message. Its keys depend on `kind`.
        player: The agent that showed it, which is a key of `Audit.players`.
        episode: The number of one of that agent's episodes that shows it, counted from 1, for `Audit.replay`.
    """

    kind: str
    severity: Severity
    message: str
    evidence: dict[str, Any]
    player: str
    episode: int

    def to_json(self) -> dict[str, Any]:
        """Return the finding as `playmill audit --json` prints it."""
        return asdict(self)
