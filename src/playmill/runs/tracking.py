"""Experiment tracking with Weights & Biases (wandb).

Any call to wandb can raise, or block for as long as the network does. So the calls are made on a background thread,
and a failure there only produces a message for the user.
"""

import contextlib
import math
import queue
import secrets
import shlex
import textwrap
import threading
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any

from playmill.runs.metrics import read_metrics

if TYPE_CHECKING:
    import wandb

INIT_TIMEOUT = 15.0  # seconds until wandb gives up on the server, and the run is recorded offline
FINISH_TIMEOUT = 30.0  # seconds until wandb gives up on the last uploads
CLOSE_TIMEOUT = 60.0  # seconds until `close` gives up on wandb, in case its own timeouts fail

# In seconds of training. An iteration can take a millisecond, and logging each one would slow training down.
_MIN_ROW_INTERVAL = 0.25

_MAX_ERROR_LENGTH = 200  # wandb's errors can quote a server's whole error page


class WandbTracker:
    """Sends one run's settings, metrics and result to Weights & Biases, without ever blocking or failing training."""

    def __init__(self, run: Path, steps: int, options: Mapping[str, Any]) -> None:
        """Start a wandb run, or continue the one that this run folder already has.

        Args:
            run: The run folder. wandb's files go into its `wandb/`.
            steps: The steps trained so far. If the run was not tracked before, their metrics are sent first.
            options: Arguments for `wandb.init`, such as `project` and `config`.
        """
        self._folder = run.absolute() / "wandb"
        self._messages: queue.SimpleQueue[str] = queue.SimpleQueue()
        self._rows: queue.SimpleQueue[dict[str, float] | None] = queue.SimpleQueue()  # None marks the end
        self._next_row: dict[str, float] = {}
        self._next_row_due = 0.0  # in seconds of training
        self._summary: Mapping[str, Any] = {}
        self._thread = threading.Thread(target=self._track, args=[options], name="wandb", daemon=True)

        id_file = self._folder / "run-id"
        try:
            # Imported here, because on the background thread it would compete with training for the GIL for a second.
            import wandb  # noqa: F401

            is_new = not (id_file.is_file() and id_file.read_text())
            if is_new:
                self._folder.mkdir(exist_ok=True)
                id_file.write_text(secrets.token_hex(8))
            self._run_id = id_file.read_text()
        except Exception as error:  # a broken installation can raise anything
            self._messages.put(f"Weights & Biases could not start, so training goes on without it. {_describe(error)}")
            return
        self._thread.start()
        if is_new:
            for metrics in read_metrics(run, steps):
                self.log(int(metrics["steps"]), metrics)

    def log(self, steps: int, metrics: Mapping[str, float]) -> None:
        """Queue one iteration's metrics.

        Iterations in quick succession are merged into one row, which holds the latest value of each metric. An
        evaluation always ends a row.
        """
        if not self._thread.is_alive():
            return
        self._next_row |= {name: value for name, value in metrics.items() if math.isfinite(value)}
        self._next_row["steps"] = steps
        if metrics["seconds"] >= self._next_row_due or "eval/return" in metrics:
            self._next_row_due = metrics["seconds"] + _MIN_ROW_INTERVAL
            self._flush()

    def messages(self) -> Iterator[str]:
        """Yield the messages for the user that have come up since the last call."""
        while not self._messages.empty():
            yield self._messages.get()

    def close(self, summary: Mapping[str, Any]) -> None:
        """Send the remaining metrics and the run's `summary`, and wait a limited time for wandb to finish."""
        if not self._thread.is_alive():
            return
        self._summary = summary
        self._flush()
        self._rows.put(None)
        self._thread.join(CLOSE_TIMEOUT)
        if self._thread.is_alive():
            self._report_failure("It stopped responding.")
            threading.Thread(target=_disconnect, daemon=True).start()

    def _flush(self) -> None:
        if self._next_row:
            self._rows.put(self._next_row)
            self._next_row = {}

    def _track(self, options: Mapping[str, Any]) -> None:
        """Start the wandb run, log the queued rows, and finish the run. This runs on the background thread."""
        try:
            run = self._start_run(options)
            if run.offline:
                self._messages.put(f"To upload this run, use: {shlex.join(['wandb', 'sync', run.settings.sync_dir])}")
            elif not run.disabled:
                self._messages.put(f"Tracking at {run.url}")
            for row in iter(self._rows.get, None):
                run.log(row, step=int(row["steps"]), commit=True)
            run.summary.update(dict(self._summary))
            run.finish()
        except Exception as error:
            self._report_failure(_describe(error))
            _disconnect()

    def _start_run(self, options: Mapping[str, Any]) -> "wandb.Run":
        """Call `wandb.init`, in offline mode if the user is logged out or the server cannot be reached."""
        import wandb

        settings = wandb.Settings(
            init_timeout=INIT_TIMEOUT,
            finish_timeout=FINISH_TIMEOUT,
            finish_timeout_raises=True,
            stop_fn=self._report_stop_request,  # by default, wandb would interrupt the main thread
            silent=True,
            console="off",
            disable_code=True,
            disable_git=True,
        )
        arguments: dict[str, Any] = {
            **options,
            "id": self._run_id,
            "dir": self._folder.parent,
            "resume": "allow",
            "allow_val_change": True,  # a resumed run may have other settings
            "reinit": "create_new",  # the caller's script may have a wandb run of its own
            "settings": settings,
        }
        try:
            if _can_start_without_prompt():
                return wandb.init(**arguments)
            self._messages.put("Weights & Biases records this run offline, as you are logged out. Run: wandb login")
        except Exception as error:
            self._messages.put(f"Weights & Biases cannot be reached, so it records offline. {_describe(error)}")
            _disconnect()  # the failed attempt still holds the run's id
        return wandb.init(**arguments, mode="offline")

    def _report_stop_request(self) -> None:
        self._messages.put("Weights & Biases asked this run to stop. Training goes on; to stop it, press Ctrl-C.")

    def _report_failure(self, cause: str) -> None:
        self._messages.put(
            f"Weights & Biases stopped before it had everything. {cause} The run itself is unharmed. "
            f"`wandb sync` can upload what was recorded in {self._folder}."
        )


def _can_start_without_prompt() -> bool:
    """Return whether `wandb.init` has the credentials that it needs. If not, it would wait for them at the terminal."""
    import wandb

    if wandb.setup().settings.mode not in ("online", "shared"):
        return True
    if wandb.run is not None:  # `wandb.login` does nothing once the caller has a run of their own
        return not wandb.run.offline
    return wandb.login(prompt=False, verify=False)


def _disconnect() -> None:
    """Shut down wandb's service process after a failure, unless the caller's own wandb run still uses it.

    The next run then starts a new one, and Python does not wait for the old one when it exits.
    """
    import wandb

    if wandb.run is None:
        with contextlib.suppress(Exception, SystemExit):  # it calls `sys.exit` if the service has crashed
            wandb.teardown()


def _describe(error: Exception) -> str:
    """Return an exception as a sentence on one line."""
    return textwrap.shorten(f"{type(error).__name__}: {error}", _MAX_ERROR_LENGTH).rstrip(".:") + "."
