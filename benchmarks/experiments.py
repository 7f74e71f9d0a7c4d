"""How often `compare` errs, a sweep that is killed on the way, and a long run's report. Name any to run only those."""

import json
import shutil
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
from common import summary

import playmill
from playmill.evaluation.seed_statistics import ERROR_RATE, welch_p_value

COMPARISONS, REAL_RUNS = 20_000, 200
QUICK = {"hidden": [16], "num_envs": 2048, "num_steps": 32, "num_minibatches": 4, "update_epochs": 1}
POOR = ["--learning-rate=1e-5", "--gamma=0.9", "--ent-coef=0.1", "--update-epochs=1", "--total-timesteps=500000"]


def verdicts(folder):
    rng = np.random.default_rng(2026)
    runs = playmill.train("cartpole", out=folder / "seeds", seeds=REAL_RUNS, total_timesteps=40_000, quiet=True)
    real = [run.evaluation.episode_return.mean for run in runs]
    shapes = {
        "normal": lambda size: rng.normal(size=size),
        "skewed": lambda size: rng.exponential(size=size),
        "learns or not": lambda size: 2 * rng.integers(2, size=size) + rng.normal(0, 0.04, size),
        "half-trained cartpole": lambda size: rng.choice(real, size, replace=False) / np.std(real),
    }

    def share(draw, seeds, gap):
        pairs = (draw((2, seeds)) + np.array([[gap], [0]]) for _ in range(COMPARISONS))
        return np.mean([welch_p_value(a, b) < ERROR_RATE and (not gap or a.mean() > b.mean()) for a, b in pairs])

    for name, draw in shapes.items():  # each has a standard deviation of 1
        false = ", ".join(f"{share(draw, seeds, 0):.1%} with {seeds} seeds" for seeds in (3, 5, 10))
        print(f"{name}: false winners {false}; a gap of 2 is found in {share(draw, 10, 2):.1%} with 10", flush=True)


def sweep(folder):
    line = [sys.executable, "-m", "playmill", "sweep", "cartpole", *POOR, "--minutes=5", f"--out={folder}/sweep"]
    with subprocess.Popen(line, stderr=subprocess.DEVNULL) as first:
        time.sleep(100)
        first.kill()
    found = json.loads(subprocess.run([*line, "--json"], capture_output=True, check=True).stdout)
    print(f"Killed after 100 s, it ended after {found['seconds']:.0f} s with {found['trials']} and {found['settings']}")
    for group in found["retest"]["groups"]:
        print(f"  {group['name']}: {group['mean']}, by seed {group['scores']}", flush=True)


def report(folder, run=None):
    from playwright.sync_api import sync_playwright

    run = run or playmill.train("cartpole", out=folder / "long", total_timesteps=10**9, quiet=True, **QUICK).run
    file, seconds, noises = playmill.report(run, out=folder / "report.html").file, [], []
    with sync_playwright() as playwright:
        for _ in range(7):
            arguments = ["--host-resolver-rules=MAP * ~NOTFOUND"]
            browser = playwright.chromium.launch(executable_path=shutil.which("chromium"), args=arguments)
            page = browser.new_page()
            page.on("console", noises.append)
            page.on("pageerror", noises.append)
            page.on("request", lambda sent: sent.url.startswith(("data:", "blob:", "file:")) or noises.append(sent))
            started = time.perf_counter()
            page.goto(file.as_uri())
            page.wait_for_selector(".chart .main-svg")
            first = time.perf_counter() - started
            page.wait_for_selector("body[data-drawn=all]")
            seconds.append((first, time.perf_counter() - started))
            browser.close()
    first, last = (summary(each, "{:.2f} s") for each in np.transpose(seconds))
    print(f"{file.stat().st_size / 1e6:.1f} MB, open in {first}, all drawn in {last}, {len(noises)} complaints")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        for part in (verdicts, sweep, report):
            if part.__name__ in sys.argv[1:] or not sys.argv[1:]:
                part(Path(scratch))
