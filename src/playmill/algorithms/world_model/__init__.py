"""Learning from few real steps, inside a learned model of the env.

mbpo.py        The algorithm: play for real, fit the model, and run PPO in it. Read this first.
real_play.py   Playing for real, and keeping every step.
schedules.py   How real play explores during a run, and the discount.
table.py       The real steps as one table, whose columns the model predicts from one another.
columns.py     Which columns are real numbers and which are discrete, and their scales.
ensemble.py    `WorldModel`: an ensemble of networks for each factor of a step's distribution.
fitting.py     Fitting those networks, each until its held-out steps stop gaining.
simulator.py   The model as a `Simulator`, in which PPO and search play.
validation.py  The model's error, and its imagined returns, on real steps that it was not fitted to.
stored.py      The model in a checkpoint.
"""
