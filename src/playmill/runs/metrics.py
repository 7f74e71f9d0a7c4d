"""A run's metrics, as JSON lines and as TensorBoard events."""

import contextlib
import json
import math
import sys
import time
from collections.abc import Iterator, Mapping
from pathlib import Path

METRICS_FILE = "metrics.jsonl"

_SECONDS_BETWEEN_EVENTS = 0.25  # an update can take a millisecond, and no chart needs them all


@contextlib.contextmanager
def _torch_hidden() -> Iterator[None]:
    """tensorboardX imports PyTorch, if it can, for one type alias. That would cost seconds and 200 MB."""
    if "torch" in sys.modules:
        yield
        return
    sys.modules["torch"] = None  # type: ignore[assignment]
    try:
        yield
    finally:
        del sys.modules["torch"]


def read_metrics(run: Path, most_steps: int) -> Iterator[dict[str, float]]:
    """The rounds up to a checkpoint, as far as the file is there and whole."""
    with (
        contextlib.suppress(OSError, ValueError, KeyError, TypeError, RecursionError),
        (run / METRICS_FILE).open("rb") as lines,
    ):
        for line in lines:
            metrics = {name: float(value) for name, value in dict(json.loads(line)).items()}
            if metrics["steps"] > most_steps or "episode/count" not in metrics:
                return
            yield metrics


class MetricsLog:
    """Opens after the first `kept_bytes` of the file: what a killed run logged past its checkpoint is redone."""

    def __init__(self, run: Path, kept_bytes: int, steps: int) -> None:
        # Not the usual SummaryWriter: its thread would die on a full disk, and leave the trainer waiting.
        with _torch_hidden():
            from tensorboardX.event_file_writer import EventsWriter
            from tensorboardX.proto import event_pb2

        self._messages = event_pb2
        self._lines = (run / METRICS_FILE).open("ab")
        self.size = self._lines.truncate(min(kept_bytes, self._lines.tell()))
        (run / "tensorboard").mkdir(exist_ok=True)
        self._events = EventsWriter(str(run.resolve() / "tensorboard" / "events"), f".{time.time_ns()}")
        self._last_event = -math.inf
        restart = event_pb2.SessionLog(status=event_pb2.SessionLog.START)  # tells TensorBoard to drop later steps
        self._events.write_event(event_pb2.Event(wall_time=time.time(), step=steps + 1, session_log=restart))

    def write(self, steps: int, values: Mapping[str, float], *, always_chart: bool) -> None:
        finite = {name: value for name, value in values.items() if math.isfinite(value)}
        self.size += self._lines.write(json.dumps({"steps": steps, **finite}).encode() + b"\n")
        self._lines.flush()
        if always_chart or time.monotonic() - self._last_event >= _SECONDS_BETWEEN_EVENTS:
            self._last_event = time.monotonic()
            event = self._messages.Event(wall_time=time.time(), step=steps)
            for name, value in finite.items():
                event.summary.value.add(tag=name, simple_value=value)
            self._events.write_event(event)
            self._events.flush()

    def close(self) -> None:
        for file in (self._lines, self._events):
            with contextlib.suppress(OSError):  # everything was flushed, or `write` has already failed
                file.close()
