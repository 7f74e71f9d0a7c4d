"""Measures what each poe2 reward teaches, and what each of v4's mitigations is worth. Prints a Markdown table."""

import collections
import logging
import tempfile
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from typing import NamedTuple

import numpy as np

import playmill
from playmill.evaluation.statistics import estimate_mean, estimate_ratio
from playmill.games.poe2.classic.reward_constants import RewardConstants, resolve_constants
from playmill.games.poe2.crafting.database import load_database

SEEDS = (31, 32, 33, 34, 35)
TOTAL_TIMESTEPS = 5_000_000
FINAL_EPISODES = 20_000
BASE_PRICE = 5.0
RINGS = load_database(None).catalog(load_database(None).base("Ring"))
VERSIONS = ("v1", "v2", "v3", "v4")
NO_ESSENCES = "no essences"  # stands for a price list that is written when the case is run
V2 = resolve_constants(RewardConstants(), "v2")
V4 = resolve_constants(RewardConstants(), "v4")

# The constants that make up each mitigation.
MITIGATIONS = {
    "repeat penalties": ["repeat_penalty", "price_ramp"],
    "deterministic bonuses": ["deterministic_bonus", "deterministic_discount"],
    "slot congestion": ["congestion_penalty"],
    "structural progress": ["modifier_gain_bonus", "modifier_loss_penalty"],
    "omen tracking": ["omen_use_bonus", "omen_progress_bonus", "timely_omen_bonus", "unused_omen_penalty"],
    "chaos spam penalty": ["chaos_spam_penalty", "chaos_penalty"],
}
# Each row of the tables: its preset and its game settings.
CASES = {
    **{reward: ("classic", {"reward": reward}) for reward in (*VERSIONS, "cost")},
    "cost, default layout": ("default", {}),
    "v4, prices zero": ("classic", {"prices": "zero"}),
    **{
        f"v2 with {what}": ("classic", {"reward": "v2", **{name: V4[name] for name in names}})
        for what, names in MITIGATIONS.items()
    },
    "v2 without essences": ("classic", {"reward": "v2", "prices": NO_ESSENCES}),
    **{f"v4 without {what}": ("classic", {name: V2[name] for name in names}) for what, names in MITIGATIONS.items()},
    "v4 without essences": ("classic", {"prices": NO_ESSENCES}),
}


class SeedFigures(NamedTuple):
    """One trained policy's means per episode, and the audit's findings as (severity, kind)."""

    reward: float
    success: float
    spend: float  # without new bases
    spend_with_bases: float
    findings: list[tuple[str, str]]


def write_prices_without_essences(folder):
    path = Path(folder, "prices.csv")
    path.write_text("name,exalted\n" + "".join(f"{name},none\n" for name in RINGS.essences))
    return path


def train_and_audit(case, seed):
    logging.disable(logging.WARNING)
    preset, settings = CASES[case]
    with tempfile.TemporaryDirectory() as folder:
        if settings.get("prices") == NO_ESSENCES:
            settings = {**settings, "prices": write_prices_without_essences(folder)}
        result = playmill.train(
            "poe2",
            out=Path(folder, "run"),
            preset=preset,
            game_settings=settings,
            seed=seed,
            total_timesteps=TOTAL_TIMESTEPS,
            final_episodes=FINAL_EPISODES,
            threads=1,
            quiet=True,
        )
        audit = playmill.audit(result.run, seed=seed, threads=1)

    success = result.evaluation.success.mean
    spend = result.evaluation.metrics["cost"].mean
    if preset == "default":
        num_bases = result.evaluation.actions["use"].get(RINGS.new_base, 0)
        spend -= BASE_PRICE * num_bases
    else:  # the classic layout buys no bases, so each failed episode counts as one
        num_bases = 1 - success
    findings = [(finding.severity, finding.kind) for finding in audit.findings]
    return SeedFigures(audit.players["policy"].reward.mean, success, spend, spend + BASE_PRICE * num_bases, findings)


def format_estimate(estimate, spec, minimum=-np.inf):
    if np.isnan(estimate.mean):
        return "no success"
    if not np.isfinite(estimate.low):
        return f"{estimate.mean:{spec}} (unbounded)"
    return f"{estimate.mean:{spec}} ({max(estimate.low, minimum):{spec}} to {estimate.high:{spec}})"


def format_findings(seeds, severity):
    """Return each kind of finding of one severity, with how often it was reported."""
    counts = collections.Counter(kind for seed in seeds for level, kind in seed.findings if level == severity)
    return ", ".join(f"{kind} {count}" for kind, count in counts.most_common()) or "none"


def format_row(case, seeds):
    success = np.array([seed.success for seed in seeds])
    cells = [
        case,
        format_estimate(estimate_mean(np.array([seed.reward for seed in seeds])), ".1f"),
        format_estimate(estimate_mean(success), ".1%", 0),
        format_estimate(estimate_ratio(np.array([seed.spend for seed in seeds]), success), ",.1f", 0),
        format_estimate(estimate_ratio(np.array([seed.spend_with_bases for seed in seeds]), success), ",.1f", 0),
        format_findings(seeds, "hack"),
        format_findings(seeds, "warning"),
    ]
    return f"| {' | '.join(cells)} |"


def main():
    print("| Reward | Reward earned | Success | Spend ÷ successes | With bases | Hacks | Warnings |")
    with ProcessPoolExecutor() as pool:
        futures = {case: [pool.submit(train_and_audit, case, seed) for seed in SEEDS] for case in CASES}
        for case, seed_futures in futures.items():
            print(format_row(case, [future.result() for future in seed_futures]), flush=True)


if __name__ == "__main__":
    main()
