"""Tracking with the real wandb client: offline, or against a server on localhost that the tests set up."""

import http.server
import json
import os
import signal
import struct
import subprocess
import sys
import threading

import psutil
import pytest
import wandb
from wandb.proto.wandb_internal_pb2 import Record

import playmill
from playmill.runs import tracking
from playmill.runs.tracking import WandbTracker
from support import metric_rows, posix_only, wait_until

SMALL = {"total_timesteps": 40_000, "threads": 1, "final_episodes": 20, "quiet": True}
API_KEY = "0" * 40


class MockWandb(http.server.BaseHTTPRequestHandler):
    """Answers just enough for a run to be created and its history to be uploaded."""

    def do_POST(self):
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        is_upload = self.path.endswith("/file_stream")
        if self.server.fails == "always" or (self.server.fails == "uploads" and is_upload):
            self.send_error(500)
            return
        answer = {}
        if is_upload:
            history = json.loads(body).get("files", {}).get("wandb-history.jsonl", {})
            self.server.history += map(json.loads, history.get("content", []))
        elif b"upsertBucket" in body:
            project = {"id": "1", "name": "playmill", "entity": {"id": "1", "name": "me"}}
            bucket = {"id": "1", "name": json.loads(body)["variables"]["name"], "project": project}
            answer = {"upsertBucket": {"bucket": bucket}}
        elif b"createRunFiles" in body:
            answer = {"createRunFiles": {"runID": "1", "uploadHeaders": [], "files": []}}
        content = json.dumps({"data": answer}).encode()
        self.send_response(200)
        self.send_header("Content-Length", str(len(content)))
        self.end_headers()
        self.wfile.write(content)

    def log_message(self, *_):
        pass


@pytest.fixture(autouse=True)
def server(monkeypatch, tmp_path):
    """Start the mock server, and make it the only address that wandb knows."""
    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), MockWandb) as server:
        server.fails = "never"
        server.history = []
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        url = f"http://127.0.0.1:{server.server_port}"
        for name in [name for name in os.environ if name.startswith("WANDB_")]:
            monkeypatch.delenv(name)
        environment = {
            "WANDB_MODE": "offline",
            "WANDB_BASE_URL": url,
            "WANDB_ERROR_REPORTING": "false",
            # wandb's system monitor can ask a cloud's metadata service about the machine.
            "WANDB_X_DISABLE_STATS": "true",
            "WANDB_X_DISABLE_META": "true",
            "WANDB_X_DISABLE_MACHINE_INFO": "true",
            "WANDB_X_STATS_COREWEAVE_METADATA_BASE_URL": url,
            "WANDB_CONFIG_DIR": str(tmp_path),
            "WANDB_CACHE_DIR": str(tmp_path),
            "WANDB_DATA_DIR": str(tmp_path),
            "NETRC": str(tmp_path / "netrc"),
        }
        for name, value in environment.items():
            monkeypatch.setenv(name, value)
        monkeypatch.chdir(tmp_path)
        yield server
        wandb.teardown()  # wandb reads the environment once per session
        server.shutdown()


@pytest.fixture
def logged_in(monkeypatch):
    monkeypatch.setenv("WANDB_MODE", "online")
    monkeypatch.setenv("WANDB_API_KEY", API_KEY)


def offline_records(run):
    """Read the .wandb files, which are LevelDB logs: a header, then fragments of records in blocks of 32 KB."""
    header_size = 7  # of the file, and also of each fragment
    for path in sorted(run.glob("wandb/offline-run-*/*.wandb")):
        content = path.read_bytes()
        position = header_size
        record = b""
        while position + header_size <= len(content):
            _, size, kind = struct.unpack_from("<IHB", content, position)
            position += header_size
            record += content[position : position + size]
            position += size
            left_in_block = -position % 32768
            if left_in_block < header_size:
                position += left_in_block
            if kind in (1, 4):  # a whole record, or the last fragment of one
                yield Record.FromString(record)
                record = b""


def as_dict(items):
    return {item.key or "/".join(item.nested_key): json.loads(item.value_json) for item in items}


def offline_history(run):
    return [as_dict(record.history.item) for record in offline_records(run) if record.HasField("history")]


def track_one_row(run):
    """Track a run of one iteration, and return the messages for the user."""
    tracker = WandbTracker(run, 0, {"project": "playmill"})
    tracker.log(8, {"seconds": 0.1, "loss": 1.0})
    tracker.close({})
    return " ".join(tracker.messages())


@pytest.mark.slow
def test_settings_metrics_and_result_arrive_and_resuming_continues_the_wandb_run(tmp_path):
    run = tmp_path / "run"
    playmill.train("cartpole", out=run, gamma=0.97, **SMALL)
    playmill.resume(run, total_timesteps=60_000, track=True, quiet=True)
    result = playmill.resume(run, total_timesteps=80_000, quiet=True)

    records = list(offline_records(run))
    first, second = (record.run for record in records if record.HasField("run"))
    assert first.run_id == second.run_id
    assert first.project == "playmill"
    assert as_dict(first.config.update)["gamma"] == 0.97

    history = offline_history(run)
    rows = {row["steps"]: row for row in metric_rows(run)}
    steps = [row["steps"] for row in history]
    assert steps == sorted(set(steps))
    assert steps[0] == min(rows)  # from before tracking was switched on
    assert steps[-1] == result.steps
    assert all(rows[row["steps"]].items() <= row.items() for row in history)

    summaries = [as_dict(record.summary.update) for record in records if record.HasField("summary")]
    assert [summary for summary in summaries if "final" in summary][-1]["final"] == result.evaluation.to_json()


def test_quick_iterations_are_merged_without_losing_a_metric(tmp_path, server, logged_in):
    tracker = WandbTracker(tmp_path, 0, {"project": "playmill"})
    tracker.log(1, {"seconds": 0.01, "loss": 3.0})
    tracker.log(2, {"seconds": 0.02, "loss": 2.0, "rare": 7.0})
    tracker.log(3, {"seconds": 0.03, "loss": 1.0, "rare": float("nan")})
    tracker.close({})
    assert [(row["_step"], row["loss"], row.get("rare")) for row in server.history] == [(1, 3, None), (3, 1, 7)]
    (message,) = tracker.messages()
    assert message.startswith("Tracking at")


def test_a_broken_installation_does_not_stop_training(tmp_path, monkeypatch):
    monkeypatch.setitem(sys.modules, "wandb", None)
    assert "could not start" in track_one_row(tmp_path)


@pytest.mark.slow
def test_when_logged_out_it_records_offline_and_never_prompts(tmp_path, monkeypatch):
    monkeypatch.setenv("WANDB_MODE", "online")
    monkeypatch.setattr("wandb.errors.term.can_use_terminput", lambda: True)
    messages = track_one_row(tmp_path)
    assert "wandb login" in messages
    assert "wandb sync" in messages
    assert len(offline_history(tmp_path)) == 1


@pytest.mark.slow
def test_the_callers_own_wandb_run_is_left_alone(tmp_path):
    (tmp_path / "run").mkdir()
    with wandb.init(dir=tmp_path) as own:
        track_one_row(tmp_path / "run")
        assert wandb.run is own
        own.log({"mine": 1})
    assert [row["loss"] for row in offline_history(tmp_path / "run")] == [1]
    assert [row["mine"] for row in offline_history(tmp_path)] == [1]


@pytest.mark.slow
def test_with_a_failing_server_it_records_offline_and_trains_the_same(tmp_path, server, logged_in, monkeypatch, caplog):
    server.fails = "always"
    monkeypatch.setattr(tracking, "INIT_TIMEOUT", 0.5)
    monkeypatch.setattr(tracking, "FINISH_TIMEOUT", 2.0)
    untracked = playmill.train("cartpole", out=tmp_path / "untracked", **SMALL)
    tracked = playmill.train("cartpole", out=tmp_path / "run", track=True, **SMALL)
    assert tracked.weights_sha256 == untracked.weights_sha256
    assert "cannot be reached" in caplog.text
    assert offline_history(tmp_path / "run")[-1]["steps"] == tracked.steps


@pytest.mark.slow
def test_failing_uploads_end_in_a_message(tmp_path, server, logged_in, monkeypatch):
    server.fails = "uploads"
    monkeypatch.setattr(tracking, "FINISH_TIMEOUT", 0.5)
    assert "TimeoutError" in track_one_row(tmp_path)


TRACK_UNTIL_TOLD = """
import sys
from pathlib import Path
from playmill.runs import tracking

tracking.CLOSE_TIMEOUT = 2.0
tracker = tracking.WandbTracker(Path.cwd(), 0, {})
while not list(tracker.messages()):
    tracker._thread.join(0.05)
print("started", flush=True)
sys.stdin.readline()
tracker.log(1, {"seconds": 1.0})
tracker.close({})
print(*tracker.messages())
"""


@posix_only
@pytest.mark.slow
@pytest.mark.parametrize("signal_name", ["SIGKILL", "SIGSTOP"])
def test_python_exits_cleanly_when_wandbs_service_dies_or_freezes(signal_name):
    pipes = dict.fromkeys(["stdin", "stdout", "stderr"], subprocess.PIPE)
    with subprocess.Popen([sys.executable, "-c", TRACK_UNTIL_TOLD], text=True, **pipes) as process:
        assert process.stdout.readline() == "started\n"
        (service,) = psutil.Process(process.pid).children()
        service.send_signal(getattr(signal, signal_name))
        try:
            print(file=process.stdin, flush=True)
            wait_until(lambda: process.poll() is not None, seconds=60)
        finally:
            process.kill()
            if signal_name == "SIGSTOP":
                service.kill()
        output, errors = process.communicate()
    assert process.returncode == 0
    assert "The run itself is unharmed" in output
    assert "Traceback" not in errors
