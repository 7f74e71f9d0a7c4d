"""Hyperparameter search with Optuna, whose terms are used here: a study is made of trials from a search space.

Start reading at `sweep.run_sweep`.
"""
