"""Benchmarks of the N++ agent. Name parts on the command line to run only those."""

import argparse
import functools
import multiprocessing
import os
import tempfile
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import numpy as np
from common import parse_parts
from npp_campaign import HALF_SIZE, campaign_half, write_levels
from scipy import stats

import playmill
from playmill.games.npp.generator.catalog import NUM_TEST_LEVELS
from playmill.games.npp.generator.stages import STAGES
from playmill.games.npp.ids import level_id

POLICY = os.environ.get("POLICY", "npp@trained")
CLOCK_FRAMES = 90 * 60  # a win counts only within this many frames, whatever gold adds to the clock

MINUTES = float(os.environ.get("MINUTES", 2))  # of training on one core, for each run of a comparison
SEEDS = (21, 22, 23)
SHORT_RUN_LEVELS = 3000

PRESET_LAYERS = {"hidden": [384, 256, 256], "activation": "relu", "sharing": "all", "learning_rate": 3e-3}
SMALL_BATCHES = {"num_envs": 256, "num_minibatches": 16}  # so that a slow network is updated often enough
HEADS = {"quantiles": 51, "auxiliary": ["death", "time_to_goal", "next_subgoal"], "time_gate": "time_left"}
ARCHITECTURES = {
    "mlp": {},
    "mlp with skips": {"residual": True, "layer_norm": True},
    "mlp with small batches": SMALL_BATCHES,
    "resnet": {"architecture": "resnet", "learning_rate": 1e-3, **HEADS, **SMALL_BATCHES},
    "attention": {"architecture": "attention", "learning_rate": 3e-3, "game_settings": {"nearby": 12}, **SMALL_BATCHES},
    "cnn": {"architecture": "cnn", "game_settings": {"local_picture": True}, **PRESET_LAYERS, **SMALL_BATCHES},
    "recurrent": {"architecture": "recurrent", **PRESET_LAYERS, "hidden": [384, 256], **SMALL_BATCHES},
}
DEMONSTRATIONS = {"demonstrations": "replays", "demonstration_count": SHORT_RUN_LEVELS}


def evaluate(policy, levels, episodes, **options):
    settings = {"test_levels": levels, "max_frames": CLOCK_FRAMES}
    return playmill.evaluate(policy, game_settings=settings, episodes=episodes, **options)


def as_text(estimate):
    return f"{estimate.mean:.1%} ({estimate.low:.1%} to {estimate.high:.1%})"


def generated():
    """Evaluate the shipped policy on the generator's test levels."""
    print("Generated levels:", as_text(evaluate(POLICY, "all", NUM_TEST_LEVELS).success))
    for stage in STAGES:
        print(f"  {stage}: {as_text(evaluate(POLICY, stage, NUM_TEST_LEVELS // len(STAGES)).success)}", flush=True)


def campaign():
    """Evaluate the shipped policy on the campaign's levels."""
    unseen = campaign_half(guided=False)
    subsets = {"that guided nothing": unseen, "that guided the design": campaign_half(guided=True)}
    for tab in ("S", "SL", "SU"):
        subsets[f"of {tab} that guided nothing"] = [
            each for each in unseen if level_id(each.number).startswith(f"{tab}-")
        ]
    subsets["with the eight least proved enemies"] = [level for level in unseen if level.ignorable]
    subsets["without them"] = [level for level in unseen if not level.ignorable]
    for label, levels in subsets.items():
        with tempfile.TemporaryDirectory() as folder:
            files = write_levels(Path(folder, "levels"), levels)
            greedy = evaluate(POLICY, files, len(levels))
            sampled = evaluate(POLICY, files, 10 * len(levels), sample=True)
        print(f"The {len(levels)} levels {label}: {as_text(greedy.success)} greedy,", end=" ")
        print(f"with {greedy.metrics['death'].mean:.1%} deaths; {as_text(sampled.success)} sampled", flush=True)


def short_run(files, settings, seed):
    """Train on one core, and return the steps and the greedy rates of success on generated and on real levels."""
    settings = {"demonstrations": "none"} | settings
    settings |= {"game_settings": {"level_count": SHORT_RUN_LEVELS, **settings.get("game_settings", {})}}
    with tempfile.TemporaryDirectory() as out:
        options = {"minutes": MINUTES, "seed": seed, "threads": 1, "final_episodes": 0, "quiet": True}
        steps = playmill.train("npp", out=out, **options, **settings).steps
        on_generated = evaluate(out, "gauntlets", NUM_TEST_LEVELS // len(STAGES), threads=1)
        on_campaign = evaluate(out, files, HALF_SIZE, threads=1)
    return steps, on_generated.success.mean, on_campaign.success.mean


def compare(candidates):
    """Train each candidate for the same time on each seed, two runs at once, and print intervals over the seeds."""
    jobs = [(name, seed) for seed in SEEDS for name in candidates]
    results = {name: [] for name in candidates}
    with (
        tempfile.TemporaryDirectory() as folder,
        ProcessPoolExecutor(2, multiprocessing.get_context("spawn")) as pool,
    ):
        run = functools.partial(short_run, write_levels(Path(folder, "levels"), campaign_half(guided=True)))
        futures = [pool.submit(run, candidates[name], seed) for name, seed in jobs]
        for (name, seed), future in zip(jobs, futures, strict=True):
            results[name].append(future.result())
            print(f"{name}, seed {seed}:", *future.result(), flush=True)
    for name, rows in results.items():
        steps, *rates = np.transpose(rows)
        margins = stats.t.ppf(0.975, len(SEEDS) - 1) * stats.sem(rates, axis=1)
        cells = [f"{each.mean():.1%} ± {100 * margin:.1f}" for each, margin in zip(rates, margins, strict=True)]
        print(f"{name}: {steps.mean():,.0f} steps; gauntlets {cells[0]}; campaign {cells[1]}")


def architectures():
    """Compare networks without demonstrations, and the preset's network with them."""
    compare(ARCHITECTURES | {"mlp with demonstrations": DEMONSTRATIONS})


def main():
    for part in parse_parts(argparse.ArgumentParser(description=__doc__), [generated, campaign, architectures]).parts:
        part()


if __name__ == "__main__":
    main()
