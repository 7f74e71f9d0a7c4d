"""The fused backend: PPO for every built-in network on the CPU, in compiled SIMD code, without PyTorch.

All work is done on a *tile* of a few dozen samples or envs, whose activations stay in the cache. "Fused" means that a
tile goes through every stage before the thread takes the next tile: network, sampling and the game's step when
collecting, and forward pass, loss and backward pass when updating. There is no autograd. Each op has a `forward` and a
`backward` function, and `grad_x` always means d loss / d x.

Training, in the order in which to read it:

    learner.py        `FusedLearner`, the Python class that `algorithms/ppo.py` calls. It starts the kernels.
    rollout.py        The kernels that collect a rollout.
    minibatch.py      The kernel that computes a minibatch's gradient: forward, loss and backward for each tile.
    loss.py           The ratio, the clipped surrogate, the entropy and the value loss, each with its derivative.
    action_slots.py   Its log-probabilities and entropies. `loss_arguments.py` holds what both work on.
    head_losses.py    Optional: the losses of quantiles, the dueling head and auxiliary heads.
    distillation.py   Optional: the cross-entropy with target probabilities, for learning from search.
    memory_trace.py   Optional: stacked frames and recurrent states, as the update reads them back.
    adam.py           The sum of the threads' gradients, gradient clipping, and AdamW.
    data_parallel.py  The learner for one of several ranks, which averages the gradients over them.

The network:

    network.py        `FusedNetwork`: named weights in and out, and inference.
    tile.py           How an op finds its tensors, weights and observations.
    ops/              The ops, one in each file. `lowering.py` says which computes each op of the graph.
    plan.py           Where they reserve their memory and list their functions.
    program.py        A plan, allocated and compiled. `precompile.py` compiles the ops of all other networks too.

A world model's networks:

    density.py        Sampling from a `Density`, and fitting it. `density_heads.py` has the likelihoods.

The rest only makes it fast:

    products.py       A weight matrix's three products, in blocks that fit the cache, over `kernels/`.
    precision.py      Which ops multiply in 16 bits, and which skip zeros.
    tile_size.py      How many samples a tile has.

Compiled code allocates nothing and checks no indices. It gets its arrays in a `Bundle`, and takes views of them with
`flat_slice(array, start, length)` and `row_slice(matrix, row, start, length)`. A view of length 0 stands for the place
where it starts. `load` and `store` move SIMD vectors of 16 floats, and their `masked_` forms stop at the array's end.
`worker` is the thread's index into scratch arrays. The PyTorch backend is the reference, and `tests/backends/` compares
the two.
"""
