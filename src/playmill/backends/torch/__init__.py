"""The PyTorch backend. It runs every architecture, on a CPU or a GPU, and the fused backend is tested against it.

Training, in the order in which to read it:

    loss.py               PPO's loss.
    distributions.py      The log-probability and entropy of masked, multi-part actions.
    learner.py            `TorchLearner`: collecting a rollout, backpropagation and the optimiser.
    rollout_storage.py    The rollout as tensors on the learner's device.
    data_parallel.py      The learner for one of several ranks, which sums the gradients over them.
    quantiles.py          Optional: a distributional critic.
    auxiliary.py          Optional: auxiliary prediction tasks.

The network, from observation to outputs:

    actor_critic.py       `ActorCritic`, the one module that every architecture is an instance of.
    feature_extractor.py  From an observation's fields to one feature vector.
    encoders.py           The CNN for grids, the transformer for sets and the GNN for graphs.
    layers.py             The MLP, transformer layer, recurrent layer, FiLM and pointer attention.
    noise.py              Dropout and other noise that the update can repeat exactly.
    user_module.py        A user's own module as the feature extractor.
    module_checks.py      The checks that such a module must pass before it is trained.

A trained network is used through `inference.py` and `onnx_export.py`, and `sb3.py` makes the network a policy for
Stable-Baselines3. `devices.py`, `threads.py`, `sizing.py` and `distributed.py` deal with the hardware.

Two things must stay as they are when a module is edited. The attributes that hold parameters give their names to the
`state_dict`, which checkpoints store. And the order in which layers are constructed decides a seed's initial weights.

In shapes, `batch` is the number of samples, and `action_width` is `ActionLayout.width`: a column for each option of a
discrete slot, and one for each continuous slot.
"""
