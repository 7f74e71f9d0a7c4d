"""An audit, and the replay of one of its episodes, as plain text."""

import textwrap
from collections.abc import Callable

from playmill.diagnostics.audit.audit import Audit, ReplayStep
from playmill.diagnostics.audit.findings import SEVERITIES, AuditFinding
from playmill.ui.text import format_estimate
from playmill.utils.formatting import format_columns, format_number, plural

_LINE_WIDTH = 116


def describe_audit(audit: Audit, replay_command: Callable[[AuditFinding], str]) -> str:
    """Return a table of each agent's scores, and then the findings, each with the command that replays it."""
    rows = [["", "training reward", "objective", "success", "length"]]
    for name, (reward, objective, success, length) in audit.players.items():
        success_rate = f"{success.mean:.1%}" if success else "-"
        rows.append(
            [name, format_estimate(reward), format_estimate(objective), success_rate, format_number(length.mean)]
        )
    stage = f" in the stage '{audit.stage}', which training has reached" if audit.stage else ""
    lines = [f"Means of {audit.basis}{stage}, with 95% intervals:", *format_columns(rows), *audit.notes]

    for finding in audit.findings:
        text = f"{finding.severity.capitalize()} ({finding.kind}): {finding.message}"
        lines += ["", textwrap.fill(text, _LINE_WIDTH, subsequent_indent="  "), f"  See it: {replay_command(finding)}"]

    severities = [finding.severity for finding in audit.findings]
    notes, warnings, hacks = (plural(severities.count(severity), severity) for severity in SEVERITIES)
    lines += ["", f"Found {hacks}, {warnings} and {notes}."]
    lines += [f"Not checked: {reason}." for reason in audit.unchecked]
    return "\n".join(lines)


def describe_replay(steps: list[ReplayStep]) -> str:
    """Return a table with a row for each step. If the reward has several channels, it lists the nonzero ones."""
    rows = [["step", "action", "reward", "so far", ""]]
    total = 0.0
    for number, step in enumerate(steps, start=1):
        total += step.reward
        breakdown = ""
        if len(step.channels) > 1:
            breakdown = ", ".join(f"{name} {format_number(paid)}" for name, paid in step.channels.items() if paid)
        rows.append([str(number), step.action, format_number(step.reward), format_number(total), breakdown])
    return "\n".join(format_columns(rows))
