"""The forward and backward pass of the whole network, for one tile of samples in one thread's memory."""

from playmill.backends.fused.activations import activation_backward, activation_forward
from playmill.backends.fused.layout import PackedMLP
from playmill.backends.fused.linear import linear_backward, linear_forward
from playmill.backends.fused.sparse import compress_input, transpose_input
from playmill.jit.compiler import fastmath
from playmill.jit.memory import row_slice
from playmill.nn.preprocessor import encode
from playmill.utils.array_types import Float32Array


@fastmath
def load_observation(net: PackedMLP, worker: int, sample: int, observations: Float32Array, row: int) -> None:
    """Normalise `observations[row]`, and make it the network's input for the tile's sample of that index."""
    width = net.layers[0].padded_inputs
    observation = row_slice(observations, row, 0, observations.shape[1])
    encode(net.transform, observation, row_slice(net.activations, worker, sample * width, width))


@fastmath
def mlp_forward(net: PackedMLP, worker: int, num_samples: int, heads: int) -> None:
    """Compute the layers that lead to `heads` from the loaded inputs, and leave their outputs in `net.activations`."""
    compress_input(net.sparse, worker, net.activations[worker], num_samples, net.layers[0].padded_inputs)
    use_fast_tanh = net.matmul_16_bit != 0  # its error is below that of rounding to 16 bits
    for layer in net.layers:
        if not layer.heads & heads:
            continue
        linear_forward(net, layer, worker, num_samples)
        if layer.has_activation:
            size = num_samples * layer.padded_outputs
            outputs = row_slice(net.activations, worker, layer.output_start, size)
            derivatives = row_slice(net.derivatives, worker, layer.output_start, size)
            activation_forward(net.activation, outputs, derivatives, use_fast_tanh)


@fastmath
def mlp_backward(net: PackedMLP, worker: int, num_samples: int, grads: Float32Array, accumulate: bool) -> None:
    """Backpropagate from the two heads, whose gradients the loss has written to `net.grad_activations`.

    The gradient of every weight and bias goes to `grads`, which is laid out like `net.parameters`. It is added to
    what is there if `accumulate`, and otherwise replaces it.
    """
    if net.sparse.is_active[worker]:
        transpose_input(net.sparse, worker, num_samples)
    for index in range(len(net.layers) - 1, -1, -1):
        layer = net.layers[index]
        if layer.has_activation:
            size = num_samples * layer.padded_outputs
            outputs = row_slice(net.activations, worker, layer.output_start, size)
            derivatives = row_slice(net.derivatives, worker, layer.output_start, size)
            grad_outputs = row_slice(net.grad_activations, worker, layer.output_start, size)
            activation_backward(net.activation, outputs, derivatives, grad_outputs)
        linear_backward(net, layer, worker, num_samples, grads, accumulate)
