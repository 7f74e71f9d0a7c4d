"""A script that follows a run's metrics file and hands it to Weights & Biases. `Tracker` starts it.

Standard input brings a line of orders, later perhaps one with the result, and then ends. Each line of standard
output is a message for the user.
"""

import json
import os
import secrets
import sys
import threading
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any

_SECONDS_BETWEEN_ROWS = 0.25  # of training
_CONNECTING_SECONDS = 15.0
_ORPHAN_SECONDS = 120.0


def main() -> None:
    import wandb

    orders, ended, summary = json.loads(sys.stdin.readline()), threading.Event(), dict[str, Any]()

    def listen() -> None:
        for line in sys.stdin:
            summary.update(json.loads(line))
        ended.set()
        time.sleep(_ORPHAN_SECONDS)
        os._exit(1)

    threading.Thread(target=listen, daemon=True).start()
    metrics, offset = Path(orders.pop("metrics")), orders.pop("offset")
    if not (id_file := metrics.parent / "wandb" / "run-id").is_file():
        id_file.write_text(secrets.token_hex(8))
        offset = 0
    orders |= {"id": id_file.read_text(), "dir": str(metrics.parent), "resume": "allow", "allow_val_change": True}
    settings: dict[str, Any] = {"init_timeout": _CONNECTING_SECONDS, "console": "off", "disable_git": True}
    try:
        run = wandb.init(**orders, settings=wandb.Settings(**settings))
    except Exception as error:
        _say(f"Weights & Biases cannot be reached, so it records offline: {error}")
        wandb.teardown()
        run = wandb.init(**orders, mode="offline", settings=wandb.Settings(**settings))
    _say(f"To upload this run, use: wandb sync {Path(run.dir).parent}" if run.offline else f"Tracking at {run.url}")
    for row in _thinned(_follow(metrics, offset, ended)):
        run.log(row, step=row["steps"], commit=True)
    run.summary.update(summary)
    run.finish()


def _say(message: str) -> None:
    os.write(1, " ".join(message.split()).encode() + b"\n")


def _follow(path: Path, offset: int, ended: threading.Event) -> Iterator[dict[str, Any]]:
    with path.open("rb") as file:
        while True:
            is_last = ended.is_set()
            file.seek(offset)
            for line in file:
                if not line.endswith(b"\n"):
                    break
                offset += len(line)
                yield json.loads(line)
            if is_last:
                return
            ended.wait(1.0)


def _thinned(rows: Iterator[dict[str, Any]]) -> Iterator[dict[str, Any]]:
    """Evaluations and the last row always pass."""
    due, held = 0.0, None
    for held in rows:
        if held["seconds"] >= due or "eval/return" in held:
            yield held
            due, held = held["seconds"] + _SECONDS_BETWEEN_ROWS, None
    if held:
        yield held


if __name__ == "__main__":
    main()
