"""A pretend GPU: the CPU does the arithmetic, and CUDA's rules say which tensors may meet.

It finds a tensor on the wrong side. It says nothing of kernels, mixed precision, graphs or NCCL, and its
rules hold only in the thread that entered it.
"""

import weakref
from contextlib import ExitStack, contextmanager, nullcontext
from unittest.mock import patch

import torch
from torch import Tensor
from torch.overrides import TorchFunctionMode

from ssal_cli.compute import devices

GPU = torch.device("cuda", 0)
FREE, TOTAL = 5 << 30, 6 << 30
PLACE = {"device": GPU, "is_cuda": True, "is_cpu": False}
CROSSING = {"copy_", "view_as", "expand_as", "reshape_as", "_has_compatible_shallow_copy_type", "_parse_to"}
"""They may take tensors of both sides."""


class WrongSide(Exception):
    """Not a RuntimeError, so that nothing takes it for a fault of the device and carries on."""


def tensors_in(value):
    if isinstance(value, Tensor):
        return [value]
    if isinstance(value, dict):
        value = list(value.values())
    return [each for item in value for each in tensors_in(item)] if isinstance(value, list | tuple) else []


def names_gpu(value):
    return isinstance(value, str | torch.device) and str(value).startswith("cuda")


class Rules(TorchFunctionMode):
    """A tensor is on the GPU if its storage is in a set, so views and `.data` follow by themselves."""

    def __init__(self):
        super().__init__()
        self._storages = weakref.WeakSet()
        self.operations = 0
        """How many have run on the GPU."""

    def __torch_function__(self, function, types, args=(), kwargs=None):
        name, kwargs = getattr(function, "__name__", ""), dict(kwargs or {})
        if name == "__get__":
            return self._attribute(function, args[0])
        if name in ("to", "cpu", "cuda", "type_as"):
            return self._move(name, args[0], args[1:], kwargs)
        if name in CROSSING or name == "__set__":
            return function(*args, **kwargs)
        self._check(name, args, kwargs)
        if kwargs.get("device") is None:
            on_gpu = any(map(self._on_gpu, tensors_in([args, kwargs])))
        elif on_gpu := names_gpu(kwargs["device"]):
            kwargs["device"] = "cpu"
        if on_gpu and kwargs.get("generator") is not None:
            raise WrongSide(f"{name} draws on the GPU with a generator of the CPU")
        result = function(*args, **kwargs)
        if name in ("as_tensor", "asarray") and on_gpu != self._on_gpu(result):
            result = result.clone()
        self.operations += on_gpu
        return self._put_on_gpu(result) if on_gpu else result

    def _check(self, name, args, kwargs):
        given = tensors_in([args, kwargs])
        if not any(map(self._on_gpu, given)):
            return
        if name in ("numpy", "__array__"):
            raise WrongSide(f"{name} needs a tensor on the host")
        writes = name in ("__iadd__", "__iand__", "__ior__") or (
            name.endswith("_") and not name.endswith("__")
        )
        if name in ("__getitem__", "__setitem__"):
            self._check_indexing(*args)
        elif any(each.ndim and not self._on_gpu(each) for each in given):  # Single numbers may cross.
            raise WrongSide(f"{name} was given tensors of both sides")
        elif writes and isinstance(args[0], Tensor) and not self._on_gpu(args[0]):
            raise WrongSide(f"{name} writes into a tensor on the host")

    def _check_indexing(self, tensor, index, value=None):
        """The host's indices work on either side. A slice can be assigned across, since that is a copy."""
        if not self._on_gpu(tensor) and any(each.ndim and self._on_gpu(each) for each in tensors_in(index)):
            raise WrongSide("a tensor on the host was indexed by one on the GPU")
        parts = index if isinstance(index, tuple) else (index,)
        scattered = any(isinstance(part, list) or getattr(part, "ndim", 0) for part in parts)
        if (
            scattered
            and isinstance(value, Tensor)
            and value.ndim
            and self._on_gpu(value) != self._on_gpu(tensor)
        ):
            raise WrongSide("values were scattered into a tensor of the other side")

    def _attribute(self, getter, tensor):
        if not self._on_gpu(tensor):
            return getter(tensor)
        name = getattr(getter.__self__, "__name__", "")
        # Gradients are made where these rules do not reach.
        return PLACE[name] if name in PLACE else self._put_on_gpu(getter(tensor))

    def _move(self, name, tensor, args, kwargs):
        to_gpu, dtype = {"cpu": False, "cuda": True}.get(name, self._on_gpu(tensor)), tensor.dtype
        for value in (*args, kwargs.get("device"), kwargs.get("dtype")):
            if isinstance(value, Tensor):
                to_gpu, dtype = self._on_gpu(value), value.dtype
            elif isinstance(value, str | torch.device):
                to_gpu = names_gpu(value)
            elif isinstance(value, torch.dtype):
                dtype = value
        copy = kwargs.get("copy", False) or to_gpu != self._on_gpu(tensor)
        moved = tensor.to(dtype, copy=copy, memory_format=kwargs.get("memory_format"))
        return self._put_on_gpu(moved) if to_gpu else moved

    def _on_gpu(self, tensor):
        return tensor.layout == torch.strided and tensor.untyped_storage() in self._storages

    def _put_on_gpu(self, result):
        for tensor in tensors_in(result):
            self._storages.add(tensor.untyped_storage())
        return result


def pin_memory(tensor):
    if tensor.is_cuda:
        raise WrongSide("only the host's memory can be pinned")
    return tensor.clone()


class Autocast(torch.autocast):
    def __init__(self, device_type, *args, **kwargs):
        super().__init__("cpu", *args, **kwargs)


@contextmanager
def pretend_gpu(bfloat16=True):
    """Without `bfloat16` it is an older card, which trains in float16 with loss scaling."""
    answers = {
        "is_available": True,
        "device_count": 1,
        "current_device": 0,
        "get_device_name": "Pretend GPU",
        "is_bf16_supported": bfloat16,
        "mem_get_info": (FREE, TOTAL),
        "is_current_stream_capturing": False,
        "device": nullcontext(),
        **dict.fromkeys(("set_device", "_lazy_init", "get_rng_state", "set_rng_state")),
    }
    with ExitStack() as stack:
        for name, answer in answers.items():
            stack.enter_context(patch.object(torch.cuda, name, lambda *_, answer=answer, **__: answer))
        stack.enter_context(patch.object(torch.cuda, "default_generators", (torch.Generator(),)))
        stack.enter_context(patch.object(torch.accelerator, "current_accelerator", lambda **_: None))
        stack.enter_context(patch.object(torch, "autocast", Autocast))
        stack.enter_context(patch.object(Tensor, "pin_memory", pin_memory))
        devices._works.cache_clear()
        stack.callback(devices._works.cache_clear)
        yield stack.enter_context(Rules())
