"""From a torch module to an ONNX graph."""

import logging
import warnings
from collections.abc import Sequence
from typing import TYPE_CHECKING

import torch
from torch import Tensor, nn

from ssal_cli.common.errors import SsalError

if TYPE_CHECKING:
    from onnx import ModelProto


def traced(module: nn.Module, example: Tensor, name: str, outputs: Sequence[str]) -> "ModelProto":
    """For batches of any size. `name` is the input's."""
    logger = logging.getLogger("torch.onnx")
    level = logger.level
    logger.setLevel(logging.ERROR)  # The exporter's remarks are about its own insides.
    try:
        with warnings.catch_warnings(action="ignore"):
            program = torch.onnx.export(
                module.eval(),
                (example,),
                input_names=[name],
                output_names=list(outputs),
                dynamic_shapes=({0: "batch"},),
                dynamo=True,
                verbose=False,
            )
        assert program
        return program.model_proto
    except Exception as error:  # From the tracer, the converter, or protobuf at its limit of 2 GB.
        raise SsalError(f"This model cannot be written as ONNX ({str(error)[:300]}).") from None
    finally:
        logger.setLevel(level)
