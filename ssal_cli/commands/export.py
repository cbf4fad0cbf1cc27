"""The model, with its classes and preprocessing, in forms that need no ssal."""

import inspect
import json
import logging
import warnings
from contextlib import ExitStack
from pathlib import Path
from typing import Any

import torch
from safetensors.torch import save

from ssal_cli import __version__
from ssal_cli.classifier.portable import Portable
from ssal_cli.commands.predict import portable
from ssal_cli.common.errors import SsalError, UsageError
from ssal_cli.common.files import written_aside
from ssal_cli.project.state import Model
from ssal_cli.project.store import Project
from ssal_cli.sources import decode

KINDS = ("onnx", "safetensors")
CONFIG = "config.json"
SCRIPT = Path(__file__).parents[1] / "standalone/classify.py"
FILES = {CONFIG, "classify.py", "decode.py", "__pycache__", *(f"model.{kind}" for kind in KINDS)}
PREPROCESSING = (
    "Apply the EXIF orientation, convert to 8-bit RGB (`white` is 255 in deeper images), and squeeze to "
    "side x side with Pillow's bicubic filter. Pass uint8, N x 3 x side x side. The model does the rest."
)


def export_model(project: Project, out: Path, kind: str | None = None) -> dict[str, Any]:
    """To a folder, or to the one file that `out` names by its suffix, with the config in its metadata."""
    model, single = project.current_model(), out.suffix[1:].lower()
    if single in KINDS and kind not in (None, single):
        raise UsageError(f"--format {kind} does not go with the name {out.name}.")
    if out.resolve().is_relative_to((project.folder / "rounds").resolve()):
        raise UsageError(f"{out} is among the project's own files. Choose another --out.")
    if single not in KINDS:
        _require_replaceable(out)
    network = portable(project, model)
    config = _config(project, model, network)
    metadata = {"config": json.dumps(config), "classes": json.dumps(model.classes)}

    def written(kind: str) -> bytes:
        return _onnx(network, metadata) if kind == "onnx" else save(network.tensors(), metadata)

    if single in KINDS:
        files = {out: written(single)}
    else:
        files = {out / CONFIG: json.dumps(config, indent=2).encode()}
        files |= {out / f"model.{each}": written(each) for each in ([kind] if kind else KINDS)}
        if network.network.encoder:
            for source in (Path(decode.__file__), SCRIPT):
                files[out / source.name] = source.read_bytes()
    # All is written before anything is replaced, so that a full disk spares an earlier export. The stack
    # unwinds in reverse, so the config, which marks the folder as an export, takes its place first.
    with ExitStack() as stack:
        for path in reversed(files):
            stack.enter_context(written_aside(path)).write_bytes(files[path])
        # An earlier export's model must not stay beside this one's classes.
        for each in () if single in KINDS else KINDS:
            (out / f"model.{each}").unlink(missing_ok=True)
    return {"out": str(out.absolute()), "files": [path.name for path in files], "classes": model.classes}


def _require_replaceable(out: Path) -> None:
    names = {path.name for path in out.glob("[!.]*")}
    earlier = CONFIG in names and names <= FILES and b'"ssal_version"' in (out / CONFIG).read_bytes()
    if out.is_file() or (names and not earlier):
        raise UsageError(f"{out} exists, and is neither empty nor an earlier export. Choose another --out.")


def _config(project: Project, model: Model, portable: Portable) -> dict[str, Any]:
    network = portable.network
    config = {"ssal_version": __version__, "round": model.round, "classes": model.classes}
    config |= {"adapter": network.adapter is not None, "cosine_head": network.head.bias is None}
    if network.encoder is None:
        return config | {"input": "embeddings", "width": network.width}
    backbone = model.settings["backbone"]
    sized = "img_size" in inspect.signature(type(network.encoder.body)).parameters
    return config | {
        "input": "images",
        "preprocessing": PREPROCESSING,
        "side": portable.side,
        "white": project.state.white,
        "backbone": backbone,
        "backbone_options": {"img_size": portable.size} if sized else {},
        "image_size": portable.size,
        "mean": (network.encoder.mean.flatten() / 255).tolist(),
        "std": (network.encoder.deviation.flatten() / 255).tolist(),
    }


def _onnx(portable: Portable, metadata: dict[str, str]) -> bytes:
    if portable.network.encoder:
        name, example = "images", torch.zeros(2, 3, portable.side, portable.side, dtype=torch.uint8)
    else:
        name, example = "embeddings", torch.zeros(2, portable.network.width)
    # The exporter's remarks are about its own insides.
    logging.getLogger("torch.onnx").setLevel(logging.ERROR)
    try:
        with warnings.catch_warnings(action="ignore"):
            program = torch.onnx.export(
                portable,
                (example,),
                input_names=[name],
                output_names=["probabilities"],
                dynamic_shapes=({0: "batch"},),
                dynamo=True,
                verbose=False,
            )
        assert program
        program.model.metadata_props.update(metadata)
        return program.model_proto.SerializeToString()
    except Exception as error:  # From the tracer, the converter, or protobuf at its limit of 2 GB.
        raise SsalError(
            f"This model cannot be written as ONNX ({str(error)[:300]}). Use --format safetensors."
        ) from None
