"""The fused backend: PPO for MLPs on the CPU, in compiled SIMD code, without PyTorch.

All work is done on a *tile* of at most 64 samples or envs, whose activations stay in one core's cache. "Fused" means
that a tile goes through every stage before the thread takes the next tile: network, sampling and the game's step when
collecting, and forward pass, loss and backward pass when updating. There is no autograd. Each operation has a
`_forward` and a `_backward` function, and `grad_x` always means d loss / d x.

Read in this order:

    learner.py        `FusedLearner`, the Python class that `algorithms/ppo.py` calls. It starts the kernels.
    rollout.py        The kernel that collects a rollout.
    minibatch.py      The kernel that computes a minibatch's gradient: forward, loss and backward for each tile.
    loss.py           The ratio, the clipped surrogate, the entropy and the value loss, each with its derivative.
    mlp.py            The network's forward and backward pass, over `linear.py` and `activations.py`.
    adam.py           The sum of the threads' gradients, gradient clipping, and AdamW.
    network.py        `FusedMLP`: named weights in and out, and inference.
    layout.py         Where the parameters, activations and gradients lie in memory.
    data_parallel.py  The learner for one of several ranks, which averages the gradients over them.

The rest only makes matrix products fast:

    matmul.py         The matrix product, in LLVM vector instructions.
    arithmetic.py     Its multiply-add in float32, bfloat16 and int16.
    pairs.py          Rounding matrices to pairs of 16-bit numbers.
    weight_copies.py  The transposed and 16-bit copies of the weights.
    sparse.py         A first layer that skips the zeros of one-hot inputs.

Compiled code allocates nothing and checks no indices. It gets its arrays in a `Bundle`, and takes views of them with
`flat_slice(array, start, length)` and `row_slice(matrix, row, start, length)`. `load` and `store` move SIMD vectors
of 16 floats, and their `masked_` forms stop at the array's end. `worker` is the thread's index into scratch arrays.
The PyTorch backend is the reference: `tests/backends/test_gradients.py` compares the two.
"""
