"""The `Agent` protocol, and the names by which users ask for agents."""

import pytest

import playmill
from playmill import InputError
from playmill.envs.runtime import Runtime
from playmill.evaluation.evaluate import evaluate_agent
from playmill.evaluation.traces import TraceRecorder
from playmill.search.lookahead import LookaheadAgent, LookaheadSettings
from support import spec_of
from support.locks import DEPTH, lock


class DialReader:
    """An agent that playmill knows nothing of. It enters the digit that the lock shows."""

    name = "reader"
    model = None

    def bind(self, envs):
        def act(needed=None):
            envs.actions[:, 0] = envs.observations[:, 1]

        return act

    def stochastic(self):
        return self


def test_any_agent_is_evaluated_recorded_and_improved_by_search():
    spec = spec_of(lock(perfect_information=True))
    evaluation = evaluate_agent(spec, DialReader(), 20, 1)
    assert (evaluation.mode, evaluation.success.mean, evaluation.length.mean) == ("reader", 1, DEPTH)

    trace = TraceRecorder(5, 1, 100, spec.rewards, Runtime()).record(spec, DialReader(), "reader")
    assert trace.returns.tolist() == [1] * 5
    assert (trace.actions[:, 0] == trace.observations[:, 1]).all()

    searching = LookaheadAgent(DialReader(), LookaheadSettings(search_steps=1, search_depth=DEPTH))
    assert evaluate_agent(spec, searching, 2, 1).success.mean == 1


@pytest.mark.parametrize(
    ("policy", "message"),
    [
        ("cartpole", "is a game, not a policy"),
        ("cartpole@randm", "There is no agent 'randm'.*random"),
        ("cartpole@optimal", "no solver"),
        ("gym:CartPole-v1@scripted", "no scripted agent"),
        ("probes@trained", "No trained policy ships"),
    ],
)
def test_an_agent_that_does_not_exist_is_refused(policy, message):
    with pytest.raises(InputError, match=message):
        playmill.evaluate(policy, episodes=2, workers=0)
