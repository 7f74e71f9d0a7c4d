"""Measures Balatro's agents and its adviser. Name parts on the command line to run only those."""

import argparse
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from unittest import mock

import numpy as np
from balatro import format_evaluation, format_rate
from common import PLAYMILL, parse_parts, summary

import playmill
from playmill.backends.inference import make_predictor
from playmill.envs.demonstrations import Demonstration, Demonstrations
from playmill.envs.runtime import Runtime
from playmill.evaluation.analysis import analyse_agent
from playmill.evaluation.statistics import estimate_mean, estimate_rate
from playmill.games.balatro import constants as c
from playmill.games.balatro.catalog import STAKES
from playmill.games.balatro.ranked.features import CHANCE
from playmill.nn.graph import VALUE
from playmill.runs.policy_source import find_policy
from playmill.search.lookahead import LookaheadAgent
from playmill.utils.seeding import Purpose, derive_seeds

sys.path.append(str(Path(__file__).parents[1] / "tests"))
from support import build, started
from support.balatro import Scenario
from support.balatro_saves import save_bytes, save_of

TRAINED = "balatro@trained"
EVERYWHERE = {"deck": "all", "stake": "all"}
TASKS = {stake: {"deck": "red", "stake": stake} for stake in STAKES} | {"gold, all decks": {"deck": "all", "stake": 8}}
EVALUATION_SEED = 2027  # and the next few. Nothing was trained or tuned on them.
RUNS = 1000
MAX_STEPS = 5000
MAX_TABLE_ROWS = 15
SHORT_TRAINING_STEPS = 3_000_000
SEARCHED_DEMONSTRATIONS = 60
ADVICE_TRIALS = 5


def evaluate_tasks(label, policy, episodes=RUNS, layout="default", **options):
    """Evaluate a policy at each stake, on seeds of that stake's own, and print its results and CPU time."""
    for number, (name, settings) in enumerate(TASKS.items()):
        start = time.process_time()
        evaluation = playmill.evaluate(
            policy,
            game_settings=settings | {"layout": layout},
            episodes=episodes[name] if isinstance(episodes, dict) else episodes,
            seed=EVALUATION_SEED + number,
            **options,
        )
        seconds = (time.process_time() - start) / evaluation.episodes
        outcome = format_evaluation(evaluation)
        print(f"{label}, {name}, {evaluation.episodes} runs: {outcome}; {seconds:.3f} s of CPU per run", flush=True)


def train(out, **settings):
    playmill.train("balatro", game_settings=EVERYWHERE, seed=21, out=out, final_episodes=0, quiet=True, **settings)
    return out


def baselines():
    """Evaluate what involves no learning from wins: the scripted agents, and a policy that has only imitated one."""
    evaluate_tasks("Random listed moves", "balatro@random")
    evaluate_tasks("Scripted, in the menu layout", "balatro@scripted", layout="menu")
    evaluate_tasks("Scripted", "balatro@scripted")
    with tempfile.TemporaryDirectory() as out:
        evaluate_tasks("After imitation", train(out, total_timesteps=1))


def trained():
    """Evaluate the shipped policy."""
    evaluate_tasks("Trained", TRAINED)


def search():
    """Evaluate the shipped policy with and without search, on the same seeds."""
    episodes = dict.fromkeys(TASKS, 80) | {"gold, all decks": 240}
    evaluate_tasks("Trained", TRAINED, episodes)
    evaluate_tasks("With search", TRAINED, episodes, search=True)


def layouts():
    """Train briefly on all decks and stakes in the two layouts that list moves, each with its own preset."""
    for preset in ("default", "menu"):
        with tempfile.TemporaryDirectory() as out:
            policy = train(out, preset=preset, total_timesteps=SHORT_TRAINING_STEPS)
            evaluation = playmill.evaluate(policy, episodes=3 * RUNS, seed=EVALUATION_SEED)
        print(f"--preset {preset}: {format_evaluation(evaluation)}", flush=True)


def play(agent, settings, runs, look):
    """Play runs, and call `look(envs, the run of each env)` before each step. Returns the seeds and the results."""
    envs = started(build("balatro", **settings), min(runs, 256), threads=2)
    act = agent.bind(envs)

    def choose(run_of_env):
        act(run_of_env >= 0)
        look(envs, run_of_env)

    seeds = derive_seeds(EVALUATION_SEED, Purpose.CALIBRATION, runs)
    return seeds, envs.play_episodes(seeds, choose, MAX_STEPS)[0]


def print_losses(policy, stake):
    """Print how the rounds that ended runs began: the model's chance of passing, the blind, the ante and the money."""
    last_rounds = np.zeros((RUNS, 4))

    def note_round_starts(envs, run_of_env):
        states = envs.states[: len(run_of_env)]
        run = states.run
        is_start = (run.phase == c.PLAY) & (run.hands_used + run.discards_used == 0) & (run_of_env >= 0)
        is_listed = np.arange(states.moves.shape[1]) < states.move_count[:, None]
        chances = (states.moves.features[:, :, CHANCE] * is_listed).max(axis=1)
        last_rounds[run_of_env[is_start]] = np.stack([chances, run.stage, run.ante, run.money], axis=1)[is_start]

    _, results = play(find_policy(policy).agent(), {"stake": stake}, RUNS, note_round_starts)
    chances, stages, antes, dollars = last_rounds[results.successes == 0].T
    print(
        f"{policy}, {stake}, {len(chances)} losses: {np.mean(chances < 0.5):.0%} began with a chance under 50%, and "
        f"{np.mean(chances > 0.9):.0%} over 90%; {np.mean(stages == c.BOSS):.0%} were bosses; "
        f"{np.mean(antes <= 3):.0%} were in antes 1 to 3, and {np.mean(antes >= 7):.0%} in 7 and 8; "
        f"the median run had ${np.median(dollars):.0f}",
        flush=True,
    )


def losses():
    """Print why runs are lost above Red Stake."""
    for stake in ("green", "gold"):
        for policy in ("balatro@scripted", TRAINED):
            print_losses(policy, stake)


def calibration():
    """Compare the critic's chance of winning with what happens, at one random step of each run."""
    agent = find_policy(TRAINED).agent()
    predictor = make_predictor(agent.model, 1)
    chances = [[] for _ in range(5 * RUNS)]

    def note_chances(envs, run_of_env):
        values = predictor.predict(envs.observations, VALUE)[1] * agent.model.reward_scale
        for run, value in zip(run_of_env, values, strict=False):
            if run >= 0:
                chances[run].append(value)

    _, results = play(agent, EVERYWHERE, len(chances), note_chances)
    # The step's number is drawn first, as a step drawn from within each run would oversample the ends of short ones.
    steps = np.random.default_rng(0).integers(max(map(len, chances)) // 2, size=len(chances))
    samples = zip(chances, steps, results.successes, strict=True)
    predicted, won = np.array([(each[step], has_won) for each, step, has_won in samples if step < len(each)]).T
    for low in range(5):
        is_in_bin = np.clip(5 * predicted, 0, 4).astype(int) == low
        rate = format_rate(estimate_rate(won[is_in_bin].sum(), is_in_bin.sum()))
        print(f"{is_in_bin.sum()} positions rated {predicted[is_in_bin].mean():.1%} on average won {rate}", flush=True)


def distillation():
    """Have the shipped policy imitate its own search, and compare it with itself on the same seeds."""
    source = find_policy(TRAINED)
    searcher = LookaheadAgent(source.agent(), source.lookahead_settings(True, None, None))
    actions = [[] for _ in range(SEARCHED_DEMONSTRATIONS)]

    def note_actions(envs, run_of_env):
        for run, action in zip(run_of_env, envs.actions, strict=False):
            if run >= 0:
                actions[run].append(action.copy())

    seeds, _ = play(searcher, EVERYWHERE, len(actions), note_actions)
    found = [Demonstration(int(seed), 0, 1, np.array(each)) for seed, each in zip(seeds, actions, strict=True)]
    decisions = sum(map(len, actions))
    with tempfile.TemporaryDirectory() as out:
        with mock.patch("playmill.training.trainer.collect_demonstrations", return_value=Demonstrations.of(found)):
            settings = {"imitation_steps": 4 * decisions, "learning_rate": 1e-4, "curriculum": False}
            train(out, init_from=TRAINED, demonstrations="scripted", total_timesteps=1, num_envs=64, **settings)
        wins = [
            play(find_policy(policy).agent(), EVERYWHERE, 5 * RUNS, lambda *_: None)[1].successes[len(actions) :]
            for policy in (TRAINED, out)
        ]
    change = estimate_mean(wins[1] - wins[0].astype(float))
    print(f"Imitating {decisions:,} searched decisions changed {wins[0].mean():.1%} of wins by {format_rate(change)}")


def print_analysis(titles, episodes, **game_settings):
    """Play the trained agent, and print the tables of its analysis that have these titles."""
    policy = find_policy(TRAINED)
    game = policy.open_game("balatro", game_settings)
    tables = {table.title: table for table in analyse_agent(game, policy.agent(), episodes, EVALUATION_SEED, Runtime())}
    for title in titles:
        print(title)
        for name, *cells in tables[title].rows[:MAX_TABLE_ROWS]:
            rates = [format_rate(estimate_rate(int(count), int(total))) for count, total in cells]
            print(f"  {name}: {'; '.join(rates)}", flush=True)


def habits():
    """Print the analysis of the trained agent, over all decks and stakes."""
    print_analysis(["Wins by deck", "The blind that ends a run", "Jokers", "Hand types"], 6 * RUNS, **EVERYWHERE)


def advice():
    """Time whole processes of `balatro advise` on saves of a round and of a shop, with a warm cache."""
    start = {"money": 40, "level": 9, "jokers": ["blueprint", "hanging_chad", "photograph", "green_joker", "baron"]}
    for label, moves in (("a round", "select"), ("a shop", "select; play 1 2 3 4 5; cash")):
        with tempfile.TemporaryDirectory() as folder:
            Path(folder, "save.jkr").write_bytes(save_bytes(save_of(Scenario(**start).do(moves))))
            seconds = []
            for _ in range(1 + ADVICE_TRIALS):
                began = time.perf_counter()
                subprocess.run([*PLAYMILL, "balatro", "advise", folder], capture_output=True, check=True)
                seconds.append(time.perf_counter() - began)
        print(f"Advice in {label}:", summary(seconds[1:], "{:.2f} s"), flush=True)


def main():
    parts = [baselines, trained, search, layouts, losses, calibration, distillation, habits, advice]
    for part in parse_parts(argparse.ArgumentParser(description=__doc__), parts).parts:
        part()


if __name__ == "__main__":
    main()
