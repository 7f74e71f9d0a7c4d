"""The two backends that run and differentiate a network, and what they share.

`nn/` describes a network, and `algorithms/ppo.py` decides what to train it on. The computing is done here.

    learner.py    The `Learner` protocol that PPO drives, with `Rollout`, `Objective` and `Losses`.
    fused/        A learner for MLPs on the CPU, in compiled code with gradients derived by hand. It is the default.
    torch/        A learner for every architecture and for GPUs, with autograd. It is the reference for the other.
    sampler.py    Masked sampling of actions from a network's outputs, for both learners and for evaluation.
    collector.py  Collecting a rollout step by step, for any network and any vector env.
    inference.py  Running a trained model in whichever backend can.
"""
