"""Each probe pays what its docstring says for the right answer. The learners' tests check that they find it."""

import numpy as np
import pytest

from playmill import kit
from playmill.games.probes.actions import needle
from support import probe


def answer_verbs(seen, history):
    return {"verb": seen["cue"][0], "cards": np.array([0, 1, 0, 1]) * (seen["cue"][0] == 1), "angle": seen["target"][0]}


def answer_neighbour(seen, history):
    marked_node = seen["ring_nodes"].argmax()
    successor = int(seen["ring_ends"][marked_node, 1])
    return {"answer": seen["ring_types"][successor]}


# For each probe, the best return and a function from this observation and the earlier ones to the best action.
SOLUTIONS = {
    "bandit": (1, lambda seen, history: {"arm": 2}),
    "offset": (1, lambda seen, history: {"answer": round(10 * (seen["signal"][0] - 1000))}),
    "haystack": (1, lambda seen, history: {"straw": needle(int(seen["cue"][0]))}),
    "aim": (0, lambda seen, history: {"angle": seen["target"][0]}),
    "verbs": (1, answer_verbs),
    "corridor": (1, lambda seen, history: {"move": 1}),
    "gamble": (4, lambda seen, history: {"arm": 0}),
    "recall": (1, lambda seen, history: {"answer": history[0]["cue"][0] - 1 if history else 0}),
    "largest": (1, lambda seen, history: {"answer": seen["things"].argmax()}),
    "neighbour": (1, answer_neighbour),
    "deadline": (14, lambda seen, history: {"job": len(history) < 6}),
}


@pytest.mark.parametrize("name", SOLUTIONS)
def test_the_right_answer_earns_the_stated_return(name):
    best_return, choose_action = SOLUTIONS[name]
    game = probe(name)
    env = kit.SingleEnv(game)
    action = np.zeros(1, game.action_layout.dtype)
    for seed in range(20):
        env.reset(seed)
        history = []
        episode_return = 0.0
        outcome = kit.ONGOING
        while outcome == kit.ONGOING:
            seen = {field: values.copy() for field, values in env.observe().items()}
            for part, value in choose_action(seen, history).items():
                action[part] = value
            history.append(seen)
            env.buffers.channels[:] = 0
            outcome = env.step(action.view(np.int32))
            episode_return += env.buffers.channels[0, 0]
        assert episode_return == pytest.approx(best_return, abs=1e-6)
