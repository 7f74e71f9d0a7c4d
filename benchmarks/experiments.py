"""Measures the error rates of `compare`, a sweep that is killed and restarted, and the report of a long run."""

import argparse
import json
import shutil
import subprocess
import tempfile
import time
from pathlib import Path

import numpy as np
from common import PLAYMILL, parse_parts, summary

import playmill
from playmill.evaluation.seed_statistics import ERROR_RATE, welch_p_value

COMPARISONS = 20_000  # simulated for each rate
REAL_RUNS = 200

POOR_SETTINGS = [
    "--learning-rate=1e-5",
    "--gamma=0.9",
    "--ent-coef=0.1",
    "--update-epochs=1",
    "--total-timesteps=500000",
]
SWEEP_MINUTES = 5
KILL_AFTER_SECONDS = 100

LONG_RUN = {
    "total_timesteps": 10**9,
    "hidden": [16],
    "num_envs": 2048,
    "num_steps": 32,
    "num_minibatches": 4,
    "update_epochs": 1,
}
PAGE_LOADS = 7


def winner_rate(draw_scores, num_seeds, gap):
    """Return the share of simulated comparisons in which Welch's test finds a winner between two groups of scores.

    The first group's scores are raised by `gap`. With a gap only its wins count, so the result is the test's power.
    Without one, any winner is a false positive.
    """
    winners = 0
    for _ in range(COMPARISONS):
        first, second = draw_scores((2, num_seeds))
        first = first + gap
        is_significant = welch_p_value(first, second) < ERROR_RATE
        if is_significant and (gap == 0 or first.mean() > second.mean()):
            winners += 1
    return winners / COMPARISONS


def verdicts(folder):
    """Measure the false positives and the power of `compare`'s test, on synthetic scores and on those of real runs."""
    rng = np.random.default_rng(2026)
    runs = playmill.train("cartpole", out=folder / "seeds", seeds=REAL_RUNS, total_timesteps=40_000, quiet=True)
    real_scores = [run.evaluation.episode_return.mean for run in runs]
    distributions = {  # each has a standard deviation of 1
        "normal": lambda size: rng.normal(size=size),
        "skewed": lambda size: rng.exponential(size=size),
        "learns or not": lambda size: 2 * rng.integers(2, size=size) + rng.normal(0, 0.04, size),
        "half-trained cartpole": lambda size: rng.choice(real_scores, size, replace=False) / np.std(real_scores),
    }
    for name, draw_scores in distributions.items():
        false_rates = [f"{winner_rate(draw_scores, count, gap=0):.1%} with {count} seeds" for count in (3, 5, 10)]
        power = winner_rate(draw_scores, 10, gap=2)
        print(f"{name}: false winners {', '.join(false_rates)}; a gap of 2 is found in {power:.1%} with 10", flush=True)


def sweep(folder):
    """Start a sweep from poor settings, kill it, run the same command again, and print what it finds."""
    command = [*PLAYMILL, "sweep", "cartpole", *POOR_SETTINGS, f"--minutes={SWEEP_MINUTES}", f"--out={folder}/sweep"]
    with subprocess.Popen(command, stderr=subprocess.DEVNULL) as process:
        time.sleep(KILL_AFTER_SECONDS)
        process.kill()
    restarted = subprocess.run([*command, "--json"], capture_output=True, check=True)
    result = json.loads(restarted.stdout)
    print(f"Killed after {KILL_AFTER_SECONDS} s, it ended after {result['seconds']:.0f} s", end=" ")
    print(f"with {result['trials']} and {result['settings']}")
    for group in result["retest"]["groups"]:
        print(f"  {group['name']}: {group['mean']}, by seed {group['scores']}", flush=True)


def load_page(playwright, file):
    """Open a report in a new Chromium that can resolve no host name.

    Return the seconds until the first chart is drawn, the seconds until all are, and a list of the page's
    problems: console messages, errors and network requests.
    """
    problems = []

    def on_request(request):
        if not request.url.startswith(("data:", "blob:", "file:")):
            problems.append(request)

    offline = ["--host-resolver-rules=MAP * ~NOTFOUND"]
    browser = playwright.chromium.launch(executable_path=shutil.which("chromium"), args=offline)
    page = browser.new_page()
    page.on("console", lambda message: problems.append(message))
    page.on("pageerror", lambda error: problems.append(error))
    page.on("request", on_request)

    start = time.perf_counter()
    page.goto(file.as_uri())
    page.wait_for_selector(".chart .main-svg")
    first_chart_seconds = time.perf_counter() - start
    page.wait_for_selector("body[data-drawn=all]")
    all_charts_seconds = time.perf_counter() - start
    browser.close()
    return first_chart_seconds, all_charts_seconds, problems


def report(folder):
    """Train for a billion steps, and measure the size of the run's HTML report and the time to open it."""
    from playwright.sync_api import sync_playwright

    result = playmill.train("cartpole", out=folder / "long", quiet=True, **LONG_RUN)
    file = playmill.report(result.run, out=folder / "report.html").file
    with sync_playwright() as playwright:
        loads = [load_page(playwright, file) for _ in range(PAGE_LOADS)]
    first_chart_seconds, all_charts_seconds, problems = zip(*loads, strict=True)
    print(f"{file.stat().st_size / 1e6:.1f} MB, open in {summary(first_chart_seconds, '{:.2f} s')},", end=" ")
    print(f"all drawn in {summary(all_charts_seconds, '{:.2f} s')}, {sum(map(len, problems))} problems")


def main():
    options = parse_parts(argparse.ArgumentParser(description=__doc__), [verdicts, sweep, report])
    with tempfile.TemporaryDirectory() as folder:
        for part in options.parts:
            part(Path(folder))


if __name__ == "__main__":
    main()
