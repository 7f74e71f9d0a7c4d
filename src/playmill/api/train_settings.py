"""The keyword arguments of `train` as a `TypedDict`, so that editors complete them and type checkers check them.

Python cannot derive this from a dataclass, so a test holds it equal to `Config`, whose fields have the defaults and the
help texts.
"""

import dataclasses
import os
from collections.abc import Mapping, Sequence
from typing import Literal, TypedDict

from playmill.agents.policy import Policy
from playmill.nn.user_module import ArchitectureLike
from playmill.runs.policy_source import PolicyLike
from playmill.training.config import SETTING_GROUPS
from playmill.training.schedules import Schedule
from playmill.utils.settings import default_of, setting_docs


class TrainSettings(TypedDict, total=False):
    """The training settings, which are the flags of `playmill train` with underscores."""

    auto_settings: bool
    total_timesteps: int | None
    minutes: float | None
    seed: int
    num_envs: int
    num_steps: int
    num_minibatches: int
    update_epochs: int
    memory_span: int
    optimizer: Literal["adam", "muon"]
    learning_rate: float | Schedule
    anneal_lr: bool
    lr_schedule: Literal["linear", "cosine"]
    max_kl: float | None
    gamma: float
    initial_gamma: float | None
    gae_lambda: float
    recompute_advantages: bool
    clip_coef: float | Schedule
    clip_coef_vf: float | None
    ent_coef: float | Schedule
    ent_decay: float
    final_ent_coef: float
    barrier_coef: float
    vf_coef: float
    aux_coef: float
    max_grad_norm: float
    target_kl: float | None
    weight_decay: float
    norm_obs: bool
    norm_reward: bool
    norm_adv: bool

    architecture: ArchitectureLike
    init_from: str | os.PathLike[str] | Policy | None
    pca: int | None
    initial_std: float
    hidden: Sequence[int]
    value_hidden: Sequence[int] | None
    activation: Literal["tanh", "relu", "silu"]
    sharing: Literal["none", "encoders", "all"]
    residual: bool
    layer_norm: bool
    dropout: float

    exp_name: str | None
    eval_freq: int | None
    eval_episodes: int
    final_episodes: int
    eval_seconds: float | None
    stop_at_return: float | None
    stop_at_success: float | None
    save_freq: int | None
    track: bool
    wandb_project_name: str
    wandb_entity: str | None

    learner: Literal["auto", "fused", "torch"]
    device: str
    precision: Literal["auto", "float32", "bfloat16"]
    accumulation: int
    threads: int | None
    workers: int | None
    env_timeout: float | None

    reward_weights: Mapping[str, float]
    curiosity: float
    relative_values: bool
    risk: float

    curriculum: bool
    earlier_share: float
    focus: float
    demonstrations: Literal["none", "replays", "search", "scripted"]
    demonstration_count: int
    imitation_steps: int
    demonstration_starts: float
    exploring_starts: float

    opponent: PolicyLike | None
    pool_share: float
    pool_size: int
    optimism: float
    opening_moves: int
    simulations: int

    world_model: bool
    epsilon: float
    final_std: float
    short_episodes: bool
    fit_gamma: bool
    imagined_steps: int
    imagined_envs: int
    horizon: int
    model_members: int
    model_hidden: Sequence[int]
    model_components: int
    model_updates: int

    embedding: int
    convolution: Sequence[int]
    center_channel: int | None
    set_layers: int
    set_encoder: Literal["attention", "pooling"]
    graph_layers: int
    graph: Literal["attention", "convolution"]
    fusion: Literal["concatenation", "attention"]
    encoder_width: int
    attention_heads: int

    frames: int
    memory: Literal["none", "gru", "lstm", "mingru"]
    memory_size: int

    dueling: bool
    quantiles: int
    auxiliary: Sequence[str]
    time_gate: str | None
    pointers: Sequence[str]


def describe_train_settings() -> str:
    """Return docstring sections that list every training setting with its default and its help text."""
    sections = []
    for title, groups in SETTING_GROUPS.items():
        lines = [f"{title[0].upper()}{title[1:]} settings:"]
        for group in groups:
            docs = setting_docs(group)
            for field in dataclasses.fields(group):
                lines.append(f"    {field.name}={default_of(field)!r}: {docs.get(field.name, '')}")
        sections.append("\n".join(lines))
    return "\n\n".join(sections)
