"""Helpers for comparing a resumed run with an unbroken one."""

import shutil

from support import metric_rows


def untimed_metrics(run):
    """Return a run's rows of metrics, without those that depend on the clock."""
    return [
        {name: value for name, value in row.items() if not name.startswith(("time/", "seconds"))}
        for row in metric_rows(run)
    ]


def rewind(run, steps):
    """Make an earlier checkpoint the latest, as if the run had been killed just after it."""
    shutil.copy(run / "checkpoints" / f"step-{steps:012d}.safetensors", run / "checkpoints" / "latest.safetensors")
