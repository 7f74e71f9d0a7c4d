"""A network's policy as an ONNX graph, by PyTorch's own exporter."""

import logging
import warnings
from typing import Any

import torch
from torch import Tensor, nn

from playmill.backends.torch.network import Network
from playmill.errors import InputError
from playmill.nn.architecture import POLICY
from playmill.nn.model import Model

_SAMPLES = 3  # with 0 or 1, the exporter would fix the batch's size


class _Step(nn.Module):
    def __init__(self, model: Model) -> None:
        super().__init__()
        self.network = Network.of(model)

    def forward(self, observations: Tensor, memory: Tensor | None = None) -> tuple[Tensor, ...]:
        inputs = self.network.unpack(observations, observations[:, :0] if memory is None else memory)
        outputs = self.network(inputs, POLICY)
        return (outputs.policy,) if memory is None else (outputs.policy, self.network.pack(inputs, outputs.state))


def traced_policy(model: Model, opset: int) -> Any:
    """From rows of observations, and any memory, to the policy's outputs and the next memory."""
    step, log = _Step(model).eval(), logging.getLogger("torch.onnx")
    examples = tuple(torch.zeros(_SAMPLES, size) for size in (model.observation.size, model.memory_size) if size)
    shapes, level = [{0: torch.export.Dim.DYNAMIC}] * len(examples), log.level
    log.setLevel(logging.ERROR)  # it warns of every optional package that is missing
    try:
        with warnings.catch_warnings(action="ignore"):
            program = torch.onnx.export(
                step, examples, dynamo=True, dynamic_shapes=shapes, opset_version=opset, optimize=True, verbose=False
            )
    except ImportError as error:  # each PyTorch needs a part of onnxscript that was written for it, and does not say so
        raise InputError(
            f"This PyTorch cannot export with the onnxscript that is installed ({error}). "
            "Upgrade it with: pip install --upgrade onnxscript"
        ) from None
    except torch.onnx.errors.OnnxExporterError as error:
        if not model.architecture.is_custom:
            raise
        cause = str(error.__cause__ or error).strip().partition("\n")[0]
        raise InputError(f"PyTorch cannot export your module for batches of any size: {cause}") from None
    finally:
        log.setLevel(level)
    assert program is not None
    return program.model_proto
