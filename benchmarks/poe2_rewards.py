"""What each poe2 reward teaches, and what each of v4's mitigations is worth, as the tables of docs/rewards.md."""

import collections
import logging
import tempfile
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import numpy as np

import playmill
from playmill.evaluation.statistics import estimate_mean, estimate_ratio
from playmill.games.poe2.classic.reward_constants import RewardConstants, resolve_constants
from playmill.games.poe2.crafting.catalog import DATA_DIR

SEEDS = (31, 32, 33, 34, 35)
STEPS, EPISODES, BASE_PRICE = 5_000_000, 20_000, 5.0
VERSIONS = ("v1", "v2", "v3", "v4")
NO_ESSENCES = "no essences"
V2, V4 = (resolve_constants(RewardConstants(), version) for version in ("v2", "v4"))

MITIGATIONS = {
    "repeat penalties": ["repeat_penalty", "price_ramp"],
    "deterministic bonuses": ["deterministic_bonus", "deterministic_discount"],
    "slot congestion": ["congestion_penalty"],
    "structural progress": ["modifier_gain_bonus", "modifier_loss_penalty"],
    "omen tracking": ["omen_use_bonus", "omen_progress_bonus", "timely_omen_bonus", "unused_omen_penalty"],
    "chaos spam penalty": ["chaos_spam_penalty", "chaos_penalty"],
}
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


def trial(case, seed):
    logging.disable(logging.WARNING)
    preset, settings = CASES[case]
    with tempfile.TemporaryDirectory() as folder:
        if settings.get("prices") == NO_ESSENCES:
            names = [line.partition(",")[0] for line in (DATA_DIR / "prices.csv").read_text().splitlines()]
            settings = {**settings, "prices": Path(folder, "prices.csv")}
            rows = [f"{name},none" for name in names if "Essence" in name or "Alloy" in name]
            settings["prices"].write_text("\n".join(["name,exalted", *rows]))
        options = {"total_timesteps": STEPS, "final_episodes": EPISODES, "threads": 1, "quiet": True}
        run = playmill.train(
            "poe2", out=Path(folder, "run"), preset=preset, game_settings=settings, seed=seed, **options
        )
        audit = playmill.audit(run.run, seed=seed, threads=1)
    success, spend = run.evaluation.success.mean, run.evaluation.metrics["cost"].mean
    if preset == "default":
        bases = run.evaluation.actions["use"].get("Normal ring base", 0)
        spend -= BASE_PRICE * bases
    else:
        bases = 1 - success
    findings = [(finding.severity, finding.kind) for finding in audit.findings if finding.severity != "note"]
    return (audit.players["policy"].reward.mean, success, spend, spend + BASE_PRICE * bases), findings


def shown(estimate, form, least=-np.inf):
    if np.isnan(estimate.mean):
        return "no success"
    bounds = (
        f"{max(estimate.low, least):{form}} to {estimate.high:{form}}" if np.isfinite(estimate.low) else "unbounded"
    )
    return f"{estimate.mean:{form}} ({bounds})"


def main():
    print("| Reward | Reward earned | Success | Spend ÷ successes | With bases | Hacks | Warnings |")
    with ProcessPoolExecutor() as pool:
        for case, trials in [(case, pool.map(trial, [case] * len(SEEDS), SEEDS)) for case in CASES]:
            figures, findings = zip(*trials, strict=True)
            reward, success, spend, bill = np.array(figures).T
            counts = collections.Counter(finding for some in findings for finding in some).most_common()
            cells = [
                shown(estimate_mean(reward), ".1f"),
                shown(estimate_mean(success), ".1%", 0),
                *(shown(estimate_ratio(amounts, success), ",.1f", 0) for amounts in (spend, bill)),
                *(
                    ", ".join(f"{kind} {count}" for (severity, kind), count in counts if severity == level) or "none"
                    for level in ("hack", "warning")
                ),
            ]
            print("|", " | ".join([case, *cells]), "|", flush=True)


if __name__ == "__main__":
    main()
