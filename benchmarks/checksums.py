"""Checksums of short seeded runs, to show that a change to the code has changed no result.

    python benchmarks/checksums.py > before.txt
    python benchmarks/checksums.py --against before.txt [WORD...]

Each line has a case's name, the `weights_sha256` of its training, and a hash of its evaluation. With words, only the
cases whose names contain one are run. Checksums depend on the kind of CPU, so compare those of one machine.
"""

import argparse
import hashlib
import json
import sys
import tempfile
from pathlib import Path

import playmill

ZOO = Path(__file__).parents[1] / "tests" / "zoo.py"

SHORT = {"num_envs": 64, "num_steps": 16, "num_minibatches": 2, "total_timesteps": 4096, "final_episodes": 32}
PYTHON_ENV = {"num_envs": 4, "num_steps": 32, "total_timesteps": 512, "final_episodes": 8, "workers": 0}
TORCH = {"learner": "torch"}
FEW_LEVELS = {"level_count": 20, "max_frames": 600}

# A case is a game and the settings of its training.
CASES = {
    "fused-cartpole": ("cartpole", {}),
    "fused-cartpole-threads": ("cartpole", {"threads": 2, "num_envs": 256, "eval_freq": 2048, "eval_episodes": 16}),
    "fused-cartpole-wide": ("cartpole", {"hidden": [128, 128], "activation": "tanh", "clip_coef_vf": 0.2}),
    "fused-cartpole-options": (
        "cartpole",
        {"curiosity": 0.1, "risk": 0.01, "recompute_advantages": True, "target_kl": 0.01, "weight_decay": 0.1},
    ),
    "fused-cartpole-pca": ("cartpole", {"pca": 3, "norm_reward": False}),
    "fused-cartpole-head-starts": (
        "cartpole",
        {"demonstrations": "scripted", "demonstration_count": 8, "imitation_steps": 2048},
    ),
    "fused-probes-real-actions": ("probes", {"game_settings": {"probe": "aim"}}),
    "fused-probes-masks": ("probes", {"game_settings": {"probe": "verbs"}}),
    "fused-asteroids": ("asteroids", {"total_timesteps": 65536}),
    "fused-poe2": ("poe2", {}),
    "fused-poe2-classic": ("poe2", {"preset": "classic"}),
    "fused-npp": ("npp", {"game_settings": FEW_LEVELS}),
    "fused-npp-search": (
        "npp",
        {
            "game_settings": FEW_LEVELS,
            "focus": 0.25,
            "demonstrations": "search",
            "demonstration_count": 4,
            "imitation_steps": 1024,
        },
    ),
    "fused-balatro": ("balatro", {"demonstration_count": 4, "imitation_steps": 1024}),
    "fused-balatro-compact": ("balatro", {"preset": "compact"}),
    "fused-balatro-classic": ("balatro", {"preset": "classic", "hidden": [64]}),
    "fused-gym-discrete": ("gym:CartPole-v1", PYTHON_ENV),
    "fused-gym-real-actions": ("gym:Pendulum-v1", PYTHON_ENV),
    "fused-gym-masks": ("gym:Taxi-v4", PYTHON_ENV),
    "fused-gym-workers": ("gym:CartPole-v1", PYTHON_ENV | {"workers": 2}),
    "fused-gym-vector-env": (f"{ZOO}:walks", PYTHON_ENV),
    "fused-gym-stages": (f"{ZOO}:Staged", PYTHON_ENV),
    "fused-pettingzoo": (f"{ZOO}:Leavers", PYTHON_ENV | {"num_envs": 6}),
    "torch-cartpole": ("cartpole", TORCH),
    "fused-cartpole-resnet": ("cartpole", {"architecture": "resnet"}),
    "fused-probes-recurrent": ("probes", {"architecture": "recurrent", "game_settings": {"probe": "recall"}}),
    "fused-probes-attention": ("probes", {"architecture": "attention", "game_settings": {"probe": "largest"}}),
    "torch-probes-recurrent": ("probes", TORCH | {"architecture": "recurrent", "game_settings": {"probe": "recall"}}),
    "torch-gym-real-actions": ("gym:Pendulum-v1", PYTHON_ENV | TORCH),
    "fused-gym-pixels": (f"{ZOO}:Bright", PYTHON_ENV | {"architecture": "cnn"}),
}

# These only evaluate: a player, and the arguments of `playmill.evaluate`.
EVALUATIONS = {
    "eval-cartpole-search": ("cartpole@random", {"episodes": 2, "max_steps": 30, "search": True, "search_steps": 500}),
    "eval-poe2-optimal": ("poe2@optimal", {"episodes": 200}),
    "eval-poe2-scripted": ("poe2@scripted", {"episodes": 200}),
    "eval-asteroids-trained": ("asteroids@trained", {"episodes": 64, "sample": True}),
    "eval-npp-trained": ("npp@trained", {"episodes": 16}),
    "eval-balatro-scripted": ("balatro@scripted", {"episodes": 8}),
    "eval-balatro-search": ("balatro@trained", {"episodes": 1, "max_steps": 12, "search": True, "search_steps": 300}),
}


def hash_evaluation(evaluation):
    """Hash the means, which depend on every episode. The ends of intervals may differ in their last digits."""
    summary = evaluation.to_json()
    estimates = {name: summary[name] for name in ("return", "length", "success")} | summary["metrics"]
    means = {name: estimate and estimate["mean"] for name, estimate in estimates.items()}
    figures = [summary["episodes"], summary["capped"], means]
    return hashlib.sha256(json.dumps(figures, sort_keys=True).encode()).hexdigest()[:16]


def checksums(name):
    if name in EVALUATIONS:
        player, arguments = EVALUATIONS[name]
        return hash_evaluation(playmill.evaluate(player, threads=1, **arguments))
    game, changes = CASES[name]
    settings = {"threads": 1, "auto_settings": False, **SHORT, **changes}
    with tempfile.TemporaryDirectory() as out:
        result = playmill.train(game, out=out, quiet=True, **settings)
    return f"{result.weights_sha256} {hash_evaluation(result.evaluation)}"


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("words", nargs="*")
    parser.add_argument("--against", type=Path, help="earlier output; exit with 1 if any checksum differs from it")
    arguments = parser.parse_args()

    recorded = arguments.against.read_text().splitlines() if arguments.against else []
    differences = 0
    for name in [*CASES, *EVALUATIONS]:
        if arguments.words and not any(word in name for word in arguments.words):
            continue
        line = f"{name} {checksums(name)}"
        if arguments.against:
            differences += line not in recorded
            line = f"{name} {'is equal' if line in recorded else 'DIFFERS'}"
        print(line, flush=True)
    sys.exit(1 if differences else 0)


if __name__ == "__main__":
    main()
