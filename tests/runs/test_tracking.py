"""Weights & Biases, with its real client: offline, or against a server of our own that fails."""

import http.server
import json
import os
import struct
import subprocess
import threading

import psutil
import pytest
from wandb.proto.wandb_internal_pb2 import Record

import playmill
from playmill.runs import tracking
from support import PLAYMILL, metric_rows, posix_only, wait_until

SMALL = {"total_timesteps": 40_000, "threads": 1, "final_episodes": 20, "quiet": True}


@pytest.fixture(autouse=True)
def server(monkeypatch, tmp_path):
    """It answers every request with an error, and is the only one that the client is told of."""

    class Broken(http.server.BaseHTTPRequestHandler):
        def do_POST(self):
            broken.requests += 1
            self.send_error(500)

        def log_message(self, *_):
            pass

    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), Broken) as broken:
        broken.requests = 0
        threading.Thread(target=broken.serve_forever, args=[0.01], daemon=True).start()
        for name in [name for name in os.environ if name.startswith("WANDB_")]:
            monkeypatch.delenv(name)
        values = {"MODE": "offline", "ERROR_REPORTING": "false", "BASE_URL": f"http://127.0.0.1:{broken.server_port}"}
        values |= {f"{kind}_DIR": str(tmp_path) for kind in ("CONFIG", "CACHE", "DATA")}
        for name, value in values.items():
            monkeypatch.setenv(f"WANDB_{name}", value)
        monkeypatch.setenv("NETRC", str(tmp_path / "netrc"))
        yield broken
        broken.shutdown()


def records(run):
    """A .wandb file is a LevelDB log: after 7 bytes, pieces of records in blocks of 32 KB, each with a header."""
    for path in sorted(run.glob("wandb/offline-run-*/*.wandb")):
        content, place, pieces = path.read_bytes(), 7, b""
        while place + 7 <= len(content):
            _, size, kind = struct.unpack_from("<IHB", content, place)
            pieces, place = pieces + content[place + 7 : place + 7 + size], place + 7 + size
            place += left if (left := -place % 32768) < 7 else 0
            if kind in (1, 4):  # whole, or the last piece
                yield Record.FromString(pieces)
                pieces = b""


def values(items):
    return {item.key or "/".join(item.nested_key): json.loads(item.value_json) for item in items}


def test_settings_metrics_and_result_arrive_and_a_resumed_run_stays_one(tmp_path):
    run = tmp_path / "run"
    playmill.train("cartpole", out=run, track=True, wandb_project_name="poles", gamma=0.97, **SMALL)
    result = playmill.resume(run, total_timesteps=80_000, quiet=True)
    found = list(records(run))
    starts = [each.run for each in found if each.HasField("run")]
    assert len(starts) == 2
    assert len({(each.run_id, each.project) for each in starts}) == 1
    assert (starts[0].project, values(starts[0].config.update)["gamma"]) == ("poles", 0.97)
    history = [values(each.history.item) for each in found if each.HasField("history")]
    rows, steps = {row["steps"]: row for row in metric_rows(run)}, [row["steps"] for row in history]
    assert steps == sorted(set(steps))
    assert steps[-1] == result.steps
    assert all(row["losses/entropy"] == rows[row["steps"]]["losses/entropy"] for row in history)
    summaries = [values(each.summary.update) for each in found if each.HasField("summary")]
    assert [each for each in summaries if "final" in each][-1]["final"] == result.evaluation.to_json()


def test_a_failing_server_changes_nothing(tmp_path, server, monkeypatch, caplog):
    monkeypatch.setenv("WANDB_MODE", "online")
    monkeypatch.setenv("WANDB_API_KEY", "0" * 40)
    monkeypatch.setattr(tracking, "PARTING_SECONDS", 0.5)
    plain = playmill.train("cartpole", out=tmp_path / "plain", **SMALL)
    close = tracking.Tracker.close

    def close_once_it_has_tried(tracker, summary):
        wait_until(lambda: server.requests)
        close(tracker, summary)

    monkeypatch.setattr(tracking.Tracker, "close", close_once_it_has_tried)
    assert playmill.train("cartpole", out=tmp_path / "run", track=True, **SMALL).weights_sha256 == plain.weights_sha256
    assert "The run itself is unharmed" in caplog.text


def test_without_a_login_it_records_offline(tmp_path, monkeypatch, caplog):
    monkeypatch.setenv("WANDB_MODE", "online")
    playmill.train("cartpole", out=tmp_path / "run", track=True, **SMALL)
    assert "wandb sync" in caplog.text
    assert any(each.HasField("history") for each in records(tmp_path / "run"))


@posix_only
def test_a_killed_client_does_not_stop_training(tmp_path):
    line = [*PLAYMILL, "train", "cartpole", "--track", "--minutes=0.05", "--out", tmp_path / "run", "--json"]
    with subprocess.Popen(line, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True) as process:

        def relays():
            return [each for each in psutil.Process(process.pid).children() if "wandb_relay" in str(each.cmdline())]

        wait_until(relays, process)
        relays()[0].kill()
        output, errors = process.communicate(timeout=300)
    assert process.returncode == 0
    assert json.loads(output)["seconds"] >= 3
    assert "Weights & Biases stopped" in errors
