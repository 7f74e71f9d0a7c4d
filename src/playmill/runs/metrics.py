"""Writes a run's metrics as JSON lines and as TensorBoard events, and reads the JSON lines back."""

import contextlib
import json
import math
import sys
import time
from collections.abc import Iterator, Mapping
from pathlib import Path

METRICS_FILE = "metrics.jsonl"

_MIN_EVENT_INTERVAL = 0.25  # seconds; an iteration can take a millisecond, and no chart needs them all


def read_metrics(run: Path, max_steps: int) -> Iterator[dict[str, float]]:
    """Yield the metrics of each iteration up to `max_steps`.

    A missing file or a damaged line ends the iteration without an error, since a run can be killed while it writes.
    """
    with (
        contextlib.suppress(OSError, ValueError, KeyError, TypeError, RecursionError),
        (run / METRICS_FILE).open("rb") as lines,
    ):
        for line in lines:
            metrics = {name: float(value) for name, value in dict(json.loads(line)).items()}
            if metrics["steps"] > max_steps or "episode/count" not in metrics:
                return
            yield metrics


class MetricsLog:
    """Appends to a run's `metrics.jsonl` and to its TensorBoard log.

    Attributes:
        size: The length of `metrics.jsonl` in bytes, which each checkpoint stores.
    """

    def __init__(self, run: Path, size: int, steps: int) -> None:
        """Open the logs at a checkpoint, which was saved after `steps` steps when the file had `size` bytes.

        Whatever a killed run logged after that checkpoint is dropped, because those iterations will be repeated.
        """
        # The usual SummaryWriter writes on a thread, which would die on a full disk and leave training waiting for it.
        with _hide_torch():
            from tensorboardX.event_file_writer import EventsWriter
            from tensorboardX.proto import event_pb2

        self._file = (run / METRICS_FILE).open("ab")
        self.size = self._file.truncate(min(size, self._file.tell()))

        (run / "tensorboard").mkdir(exist_ok=True)
        self._event_type = event_pb2.Event
        self._event_writer = EventsWriter(str(run.resolve() / "tensorboard" / "events"), f".{time.time_ns()}")
        self._last_event_time = -math.inf
        restart = event_pb2.SessionLog(status=event_pb2.SessionLog.START)  # tells TensorBoard to drop later steps
        self._event_writer.write_event(event_pb2.Event(wall_time=time.time(), step=steps + 1, session_log=restart))

    def write(self, steps: int, metrics: Mapping[str, float], *, force_tensorboard: bool) -> None:
        """Log the finite metrics of one iteration. TensorBoard gets a few iterations a second, and any forced one."""
        finite = {name: value for name, value in metrics.items() if math.isfinite(value)}
        self.size += self._file.write(json.dumps({"steps": steps, **finite}).encode() + b"\n")
        self._file.flush()
        if force_tensorboard or time.monotonic() - self._last_event_time >= _MIN_EVENT_INTERVAL:
            self._write_event(steps, finite)

    def close(self) -> None:
        for file in (self._file, self._event_writer):
            with contextlib.suppress(OSError):  # everything was flushed, or `write` has already raised this error
                file.close()

    def _write_event(self, steps: int, metrics: Mapping[str, float]) -> None:
        self._last_event_time = time.monotonic()
        event = self._event_type(wall_time=time.time(), step=steps)
        for name, value in metrics.items():
            event.summary.value.add(tag=name, simple_value=value)
        self._event_writer.write_event(event)
        self._event_writer.flush()


@contextlib.contextmanager
def _hide_torch() -> Iterator[None]:
    """Make `import torch` fail inside the block, unless PyTorch is already loaded.

    tensorboardX imports PyTorch, if it can, for one type alias. That would cost seconds and 200 MB.
    """
    if "torch" in sys.modules:
        yield
        return
    sys.modules["torch"] = None  # type: ignore[assignment]
    try:
        yield
    finally:
        del sys.modules["torch"]
