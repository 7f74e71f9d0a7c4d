"""The linear layer, forward and backward, for a tile of N samples.

    x, grad_x             (N, inputs)
    y, grad_y             (N, outputs)
    weight, grad_weight   (inputs, outputs), the transpose of PyTorch's order
    bias, grad_bias       (outputs,)

Each equation is one call of the product in `matmul.py`, out = init + a @ b, whose arguments are grouped here as:

    init   (address, row stride)                  A stride of 0 repeats one row, such as a bias or zeros.
    a      (address, row stride, column stride)   Swapping the strides transposes it.
    b      (address, row stride)
    shape  (rows of a, columns of a, columns of b)

The last branch of each function is the plain float32 case, so read it first. The others compute the same faster: for a
narrow head, in 16 bits (`pairs.py`), or for a sparse input (`sparse.py`).
"""

from playmill.backends.fused.layout import PackedLayer, PackedMLP
from playmill.backends.fused.pairs import int16_scale, pair_columns, pair_rows
from playmill.backends.fused.sparse import sparse_matmul
from playmill.jit.compiler import fastmath
from playmill.jit.memory import address, call, flat_slice, row_slice
from playmill.jit.simd import SIMD_WIDTH, load, reduce_sum, splat
from playmill.utils.array_types import Float32Array

_NO_SCALE = 0  # in place of the address of an output scale, which only the int16 product reads


@fastmath
def linear_forward(net: PackedMLP, layer: PackedLayer, worker: int, num_samples: int) -> None:
    """Compute y = x @ weight + bias. Both x and y are in `net.activations`."""
    activations = net.activations[worker]
    x = flat_slice(activations, layer.input_start, num_samples * layer.padded_inputs)
    y = address(activations, layer.output_start)
    weight = address(net.parameters, layer.weight_start)
    bias = address(net.parameters, layer.bias_start)
    init = (bias, 0)

    if layer.is_narrow:
        _narrow_forward(net, layer, activations, num_samples)
    elif layer.uses_16_bits:
        paired_x = net.paired_a[worker]
        pair_columns(paired_x, x, layer.int16_limit)
        a = (address(paired_x, 0), layer.padded_inputs // 2, 1)
        b = (address(net.weight_copies, layer.paired_weight_start), layer.output_stride)
        shape = (num_samples, layer.padded_inputs // 2, layer.padded_outputs)
        scale = _set_output_scale(net, worker, layer.int16_limit * layer.weight_scale)
        call(net.matmul_16_bit, (y, *init, *a, *b, *shape, scale))
    elif layer.is_first and net.sparse.is_active[worker]:
        sparse_matmul(net.sparse, net.sparse.x, worker, y, bias, weight, num_samples, layer.padded_outputs)
    else:
        a = (address(x, 0), layer.padded_inputs, 1)
        b = (weight, layer.padded_outputs)
        shape = (num_samples, layer.inputs, layer.padded_outputs)
        call(net.matmul, (y, *init, *a, *b, *shape, _NO_SCALE))


@fastmath
def linear_backward(
    net: PackedMLP, layer: PackedLayer, worker: int, num_samples: int, grads: Float32Array, accumulate: bool
) -> None:
    """Compute the layer's three gradients from grad_y, which is in `net.grad_activations`.

        grad_weight = x.T @ grad_y         into `grads`
        grad_bias   = ones(1, N) @ grad_y  into `grads`
        grad_x      = grad_y @ weight.T    into `net.grad_activations`, unless x is the network's input

    With `accumulate`, the first two are added to what `grads` holds.
    """
    grad_y = row_slice(net.grad_activations, worker, layer.output_start, num_samples * layer.padded_outputs)
    grad_y_scale = int16_scale(grad_y, layer.int16_limit)

    _weight_backward(net, layer, worker, num_samples, address(grads, layer.weight_start), accumulate, grad_y_scale)

    grad_bias = address(grads, layer.bias_start)
    init = _init_for(net, grad_bias, layer.padded_outputs, accumulate)
    a = (address(net.one, 0), 0, 0)
    b = (address(grad_y, 0), layer.padded_outputs)
    shape = (1, num_samples, layer.padded_outputs)
    call(net.matmul, (grad_bias, *init, *a, *b, *shape, _NO_SCALE))

    if not layer.is_first:
        _input_backward(net, layer, worker, num_samples, grad_y_scale)


@fastmath
def _weight_backward(
    net: PackedMLP, layer: PackedLayer, worker: int, num_samples: int, out: int, accumulate: bool, grad_y_scale: float
) -> None:
    """Compute grad_weight = x.T @ grad_y, at the address `out`."""
    x_width = layer.padded_inputs
    y_width = layer.padded_outputs
    x = row_slice(net.activations, worker, layer.input_start, num_samples * x_width)
    grad_y = row_slice(net.grad_activations, worker, layer.output_start, num_samples * y_width)
    init = _init_for(net, out, x_width if layer.is_narrow else y_width, accumulate)

    if layer.is_narrow:  # its weight is stored transposed, so this is grad_y.T @ x
        a = (address(grad_y, 0), 1, y_width)
        b = (address(x, 0), x_width)
        shape = (layer.outputs, num_samples, x_width)
        call(net.matmul, (out, *init, *a, *b, *shape, _NO_SCALE))
    elif layer.uses_16_bits:
        paired_x = net.paired_a[worker]
        paired_grad_y = net.paired_b[worker]
        pair_rows(paired_x, layer.input_stride, x, x_width, num_samples, layer.int16_limit)
        pair_rows(paired_grad_y, layer.output_stride, grad_y, y_width, num_samples, grad_y_scale)
        a = (address(paired_x, 0), 1, layer.input_stride)
        b = (address(paired_grad_y, 0), layer.output_stride)
        shape = (layer.inputs, (num_samples + 1) // 2, y_width)
        scale = _set_output_scale(net, worker, layer.int16_limit * grad_y_scale)
        call(net.matmul_16_bit, (out, *init, *a, *b, *shape, scale))
    elif layer.is_first and net.sparse.is_active[worker]:
        sparse = net.sparse
        sparse_matmul(sparse, sparse.x_transposed, worker, out, init[0], address(grad_y, 0), layer.inputs, y_width)
    else:
        a = (address(x, 0), 1, x_width)
        b = (address(grad_y, 0), y_width)
        shape = (layer.inputs, num_samples, y_width)
        call(net.matmul, (out, *init, *a, *b, *shape, _NO_SCALE))


@fastmath
def _input_backward(net: PackedMLP, layer: PackedLayer, worker: int, num_samples: int, grad_y_scale: float) -> None:
    """Compute grad_x = grad_y @ weight.T. Where both heads read the same x, their two gradients are added."""
    x_width = layer.padded_inputs
    y_width = layer.padded_outputs
    grad_y = row_slice(net.grad_activations, worker, layer.output_start, num_samples * y_width)
    grad_x = address(net.grad_activations[worker], layer.input_start)
    init = _init_for(net, grad_x, x_width, layer.shares_input)
    if layer.is_narrow:
        b = (address(net.parameters, layer.weight_start), x_width)
    else:
        b = (address(net.weight_copies, layer.transposed_weight_start), layer.input_stride)

    if layer.uses_16_bits:
        paired_grad_y = net.paired_a[worker]
        pair_columns(paired_grad_y, grad_y, grad_y_scale)
        a = (address(paired_grad_y, 0), y_width // 2, 1)
        shape = (num_samples, y_width // 2, x_width)
        scale = _set_output_scale(net, worker, grad_y_scale * layer.weight_scale)
        call(net.matmul_16_bit, (grad_x, *init, *a, *b, *shape, scale))
    else:
        a = (address(grad_y, 0), y_width, 1)
        shape = (num_samples, layer.outputs, x_width)
        call(net.matmul, (grad_x, *init, *a, *b, *shape, _NO_SCALE))


@fastmath
def _narrow_forward(net: PackedMLP, layer: PackedLayer, activations: Float32Array, num_samples: int) -> None:
    """Compute y = x @ weight + bias as dot products, for a head with too few outputs to fill a SIMD vector."""
    width = layer.padded_inputs
    for output in range(layer.outputs):
        weight = flat_slice(net.parameters, layer.weight_start + output * width, width)
        bias = net.parameters[layer.bias_start + output]
        for sample in range(num_samples):
            x = flat_slice(activations, layer.input_start + sample * width, width)
            sums = splat(0)
            for column in range(0, width, SIMD_WIDTH):
                sums += load(x, column) * load(weight, column)
            y = flat_slice(activations, layer.output_start + sample * layer.padded_outputs + output, 1)
            y[0] = reduce_sum(sums) + bias


@fastmath
def _init_for(net: PackedMLP, out: int, stride: int, accumulate: bool) -> tuple[int, int]:
    """Return the `init` with which a product adds to the matrix at `out`, or else overwrites it."""
    if accumulate:
        return out, stride
    return address(net.zeros, 0), 0


@fastmath
def _set_output_scale(net: PackedMLP, worker: int, operand_scales: float) -> int:
    """Store the factor that undoes the scaling of an int16 product's operands, and return its address."""
    net.output_scale[worker, 0] = 1 / operand_scales if operand_scales else 0.0
    scale_address: int = address(net.output_scale[worker], 0)
    return scale_address
