"""From a torch module to an ONNX graph."""

import io
import threading
import warnings
from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor, nn

from ssal_cli.common.errors import SsalError
from ssal_cli.encoders.graph import OPSET, OnnxModel
from ssal_cli.encoders.runtime import Session

TOLERANCE = 0.01
"""Of an output's size."""

_tracing = threading.Lock()
"""The exporter keeps its state in globals."""


class NotTraceable(SsalError):
    """The module has an operation that ONNX lacks, or branches on its input."""


@torch.no_grad()
def traced(module: nn.Module, examples: Tensor, name: str, outputs: Sequence[str]) -> OnnxModel:
    """For batches of any size. It is traced on two of the examples, and checked on all the others.

    TorchScript's tracer takes a hundredth of a second for a head, where `torch.export` takes several seconds.
    Initializers are named as in the module's state.
    """
    file = io.BytesIO()
    try:
        with _tracing, warnings.catch_warnings(action="ignore"):
            torch.onnx.export(
                module.eval(),
                (examples[:2],),
                file,  # type: ignore[arg-type]
                input_names=[name],
                output_names=list(outputs),
                dynamic_axes={each: {0: "batch"} for each in (name, *outputs)},
                opset_version=OPSET,
                do_constant_folding=False,
                dynamo=False,
            )
        model = OnnxModel.from_bytes(file.getvalue())
        got = Session(model).run(examples[2:].numpy())
    except Exception as error:  # From the tracer, the runtime, or protobuf at its limit of 2 GB.
        raise NotTraceable(f"The model cannot be written as ONNX ({str(error)[:300]}).") from None
    wanted = module(examples[2:])
    for ours, theirs in zip(got, wanted if isinstance(wanted, tuple) else [wanted], strict=True):
        limit = TOLERANCE * max(1, float(theirs.abs().max()))
        if ours.shape != theirs.shape or not np.allclose(ours, theirs.numpy(), rtol=0, atol=limit):
            raise NotTraceable("The model cannot be written as ONNX: its steps depend on its input.")
    return model
