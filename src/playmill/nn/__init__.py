"""What a network is, apart from how it is run. The packages in `backends/` run and train it.

The model itself, then its inputs, then its outputs:

    model.py               `Model`: a network's description, weights and normalisers, as a checkpoint stores them.
    settings.py            The settings that shape a network, and the named architectures.
    architecture.py        `Architecture`, and an MLP's layers and initial weights.
    fields.py              Which of an observation's fields are grids, sets, graphs and auxiliary targets.
    user_module.py         Finding a user's own PyTorch module by its name.

    preprocessor.py        From an observation to the network's input: normalising, one-hot ids and PCA.
    running_statistics.py  The running mean and variance behind that, with `outliers.py`.
    pca.py                 Fitting the projection onto principal components.

    distributions.py       The masked softmax and the Gaussian in compiled code, over `simd_math.py`.
    action_scale.py        From the Gaussian's samples to actions in the game's units.
"""
