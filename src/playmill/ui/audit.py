"""An audit as plain text."""

import textwrap
from collections.abc import Callable

from playmill.diagnostics.audit.audit import Audit, Step
from playmill.diagnostics.audit.case import SEVERITIES, AuditFinding
from playmill.ui.text import interval
from playmill.utils.formatting import format_columns, format_number, plural

_WIDTH = 116


def describe_audit(audit: Audit, replay_command: Callable[[AuditFinding], str]) -> str:
    rows = [
        [
            name,
            interval(reward),
            interval(objective),
            f"{success.mean:.1%}" if success else "-",
            format_number(length.mean),
        ]
        for name, (reward, objective, success, length) in audit.players.items()
    ]
    stage = f" in the stage '{audit.stage}', where training stands" if audit.stage else ""
    lines = [
        f"Means of {audit.basis}{stage}, with 95% intervals:",
        *format_columns([["", "training reward", "objective", "success", "length"], *rows]),
        *audit.notes,
    ]
    for finding in audit.findings:
        text = f"{finding.severity.capitalize()} ({finding.kind}): {finding.message}"
        lines += ["", textwrap.fill(text, _WIDTH, subsequent_indent="  "), f"  See it: {replay_command(finding)}"]
    counts = [plural(sum(each.severity == level for each in audit.findings), level) for level in reversed(SEVERITIES)]
    lines += ["", f"Found {counts[0]}, {counts[1]} and {counts[2]}."]
    return "\n".join([*lines, *(f"Not checked: {reason}." for reason in audit.unchecked)])


def describe_replay(steps: list[Step]) -> str:
    rows, total = [["step", "action", "reward", "so far", ""]], 0.0
    for place, (action, reward, channels) in enumerate(steps, start=1):
        total += reward
        parts = ", ".join(
            f"{name} {format_number(paid)}" for name, paid in channels.items() if paid and len(channels) > 1
        )
        rows.append([str(place), action, format_number(reward), format_number(total), parts])
    return "\n".join(format_columns(rows))
