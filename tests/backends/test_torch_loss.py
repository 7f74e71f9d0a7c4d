"""The torch backend's distributions and loss, against `torch.distributions` and the equations of PPO."""

import pytest
import torch
from torch.distributions import Categorical, Normal

from playmill import kit
from playmill.backends.learner import Objective
from playmill.backends.torch.distributions import ActionEvaluation, evaluate_actions
from playmill.backends.torch.loss import RolloutBatch, ppo_loss, quantile_loss
from playmill.kit.actions import ActionLayout


@pytest.fixture(autouse=True)
def _seed():
    torch.manual_seed(0)


def test_log_prob_and_entropy_are_those_of_a_masked_categorical_and_a_gaussian():
    layout = ActionLayout({"pick": kit.Choice(3), "aim": kit.Real(-1, 1)})
    policy = torch.randn(50, 4)
    log_std = torch.tensor([-0.5])
    masks = torch.rand(50, 4) < 0.6
    masks[:, 0] = True
    categorical = Categorical(logits=policy[:, :3].masked_fill(~masks[:, :3], -torch.inf))
    gaussian = Normal(policy[:, 3], log_std.exp())
    picks = categorical.sample()
    aims = gaussian.sample()

    result = evaluate_actions(layout, policy, log_std, policy[:, :0], masks, torch.stack([picks.float(), aims], dim=1))

    torch.testing.assert_close(result.log_prob, categorical.log_prob(picks) + gaussian.log_prob(aims) * masks[:, 3])
    torch.testing.assert_close(result.entropy, categorical.entropy() + gaussian.entropy() * masks[:, 3])
    barriers = [-log_probs[mask].mean() for log_probs, mask in zip(categorical.logits, masks[:, :3], strict=True)]
    real_barriers = -torch.log(1 - policy[:, 3].tanh() ** 2) * masks[:, 3]
    torch.testing.assert_close(result.barrier, torch.stack(barriers) + real_barriers, rtol=1e-4, atol=1e-4)


def test_the_loss_is_ppos_over_the_valid_rows():
    old_log_probs, log_prob, entropy, barrier, old_values, values, advantages, returns = torch.randn(8, 50)
    is_valid = torch.arange(50) < 40
    log_prob[40:] = 1000  # its ratio would be infinite
    batch = RolloutBatch(None, None, old_log_probs, old_values, advantages, returns, returns, None, is_valid)
    objective = Objective(clip_coef=0.2, clip_coef_vf=0.3, vf_coef=0.5, ent_coef=0.01, barrier_coef=0.1)

    loss, _ = ppo_loss(
        batch, ActionEvaluation(log_prob, entropy, barrier, None, None), values[:, None], objective, 1 / 40
    )

    ratio = (log_prob - old_log_probs).exp()
    surrogate = torch.minimum(ratio * advantages, ratio.clamp(0.8, 1.2) * advantages)
    clipped_values = old_values + (values - old_values).clamp(-0.3, 0.3)
    value_loss = 0.5 * torch.maximum((values - returns) ** 2, (clipped_values - returns) ** 2)
    torch.testing.assert_close(loss, (-surrogate + 0.5 * value_loss - 0.01 * entropy + 0.1 * barrier)[is_valid].mean())


def test_the_quantile_loss_is_flat_at_the_true_quantiles():
    targets = (torch.arange(800) + 0.5) / 800
    quantiles = torch.tensor([0.125, 0.375, 0.625, 0.875], requires_grad=True)
    quantile_loss(quantiles.expand(800, 4), targets).mean().backward()
    torch.testing.assert_close(quantiles.grad, torch.zeros(4))
