"""Weights & Biases. Its client runs in a process of its own, which reads the metrics file, so that nothing it does
can stop or slow training."""

import contextlib
import json
import queue
import subprocess
import sys
import threading
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

from playmill.runs.metrics import METRICS_FILE

PARTING_SECONDS = 30.0


class Tracker:
    def __init__(self, run: Path, offset: int, options: Mapping[str, Any]) -> None:
        """`options` are those of `wandb.init`. A run that is tracked already goes on at `offset` in its metrics."""
        self._folder, self._process = run.absolute() / "wandb", None
        self._messages: queue.SimpleQueue[str] = queue.SimpleQueue()
        self._reader = threading.Thread(target=self._listen, daemon=True)
        command = [sys.executable, "-P", str(Path(__file__).with_name("wandb_relay.py"))]
        try:
            self._folder.mkdir(exist_ok=True)
            with (self._folder / "relay.log").open("ab") as log:
                self._process = subprocess.Popen(
                    command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, stderr=log, start_new_session=True
                )
        except OSError as error:
            self._messages.put(f"Weights & Biases could not start: {error.strerror}. Training goes on without it.")
            return
        self._orders = {"metrics": str(run.absolute() / METRICS_FILE), "offset": offset, **options}
        self._ordered = threading.Event()
        self._reader.start()

    def messages(self) -> Iterator[str]:
        while not self._messages.empty():
            yield self._messages.get()

    def close(self, summary: Mapping[str, Any]) -> None:
        if self._process is None or self._process.stdin is None:
            return
        if self._ordered.wait(PARTING_SECONDS):
            self._send(summary)
            with contextlib.suppress(OSError):
                self._process.stdin.close()
            self._reader.join(PARTING_SECONDS)
        self._process.kill()
        self._reader.join(1.0)

    def _send(self, values: Mapping[str, Any]) -> None:
        assert self._process is not None
        assert self._process.stdin is not None
        with contextlib.suppress(OSError):  # it has died, which `_listen` reports
            self._process.stdin.write(json.dumps(values).encode() + b"\n")
            self._process.stdin.flush()

    def _listen(self) -> None:
        assert self._process is not None
        assert self._process.stdout is not None
        self._send(self._orders)  # here, as a pipe may block
        self._ordered.set()
        with self._process.stdout as lines:
            for line in lines:
                self._messages.put(line.decode(errors="replace").strip())
        if self._process.wait():
            self._messages.put(
                f"Weights & Biases stopped before it had everything. The run itself is unharmed. See {self._folder}."
            )
