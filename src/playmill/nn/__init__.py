"""What a network is, apart from how it is run. The packages in `backends/` run and train it.

The model and its graph, then its inputs, then its outputs:

    model.py               `Model`: a network's description, weights and normalisers, as a checkpoint stores them.
    settings.py            The settings that shape a network, and the named architectures.
    architecture.py        `Architecture`: those settings for one model.
    user_module.py         Finding a user's own PyTorch module by its name.

    graph.py               `Graph` and `Op`: a network as a list of ops, which the backends and the exporter walk.
    ops.py                 The ops, with `input_ops.py`. Their docstrings define what every backend computes.
    actor_critic.py        The graph of an architecture, built from `encoders.py` and `layers.py`.
    weights.py             Named weights and their initial values.
    noise.py               Dropout masks that an update can repeat.

    fields.py              Which of an observation's fields are grids, sets, graphs and auxiliary targets.
    preprocessor.py        The statistics by which an observation's numbers are normalised and projected.
    running_statistics.py  The running mean and variance behind that, with `outliers.py`.
    pca.py                 Fitting the projection onto principal components.

    distributions.py       The masked softmax and the Gaussian in compiled code, over `simd_math.py`.
    action_scale.py        From the Gaussian's samples to actions in the game's units.

The other kind of network, of which a world model is made:

    density.py             `Density`: the distribution of some columns of a table, given others.
"""
