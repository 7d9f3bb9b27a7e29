"""A second device for machines with no GPU. It computes on the CPU, but keeps its tensors apart as CUDA does.

It finds tensors that were left on the wrong device, and says nothing of speed, precision or kernels.
"""

from contextlib import contextmanager
from functools import cache, partial

import torch
from torch.utils.backend_registration import _setup_privateuseone_for_python_backend

NAME = "pretend"
FACTORIES = ("empty.memory_format", "empty_strided", "arange", "arange.start", "arange.start_step", "eye")
aten = torch.ops.aten
INDEXING = (aten.index, aten.index_put, aten.index_put_, aten._index_put_impl_)


class DeviceTensor(torch.Tensor):
    """Has no memory of its own: its values are in `host`."""

    __torch_function__ = torch._C._disabled_torch_function_impl

    def __new__(cls, host):
        tensor = cls._make_wrapper_subclass(
            cls, host.shape, host.stride(), host.storage_offset(), dtype=host.dtype, device=f"{NAME}:0"
        )
        tensor.host = host
        return tensor

    def __repr__(self):
        return f"{self.host} on {NAME}"

    @classmethod
    def __torch_dispatch__(cls, operator, types, args, kwargs=None):
        _refuse_two_devices(operator, args, kwargs)
        return _compute(operator, *args, **kwargs or {})


def _mapped(kind, change, value):
    """As PyTorch's `tree_map_only`, which would take most of a test's time."""
    if isinstance(value, kind):
        return change(value)
    return (
        type(value)(_mapped(kind, change, part) for part in value)
        if isinstance(value, list | tuple)
        else value
    )


def _refuse_two_devices(operator, args, kwargs):
    """As on CUDA, only copies, scalars and the indices into a device's tensor may be on the CPU."""
    if operator.overloadpacket in INDEXING:
        args = (args[0], *args[2:])
    tensors = []
    _mapped(torch.Tensor, tensors.append, (args, list((kwargs or {}).values())))
    strays = any(type(tensor) is not DeviceTensor and tensor.ndim for tensor in tensors)
    if strays and operator is not aten.copy_.default:
        raise RuntimeError(f"Expected all tensors to be on the same device in {operator}")


def _compute(operator, *args, **kwargs):
    target, on_host = kwargs.pop("device", None), partial(_mapped, DeviceTensor, lambda tensor: tensor.host)
    result = operator(*on_host(args), **{name: on_host(value) for name, value in kwargs.items()})
    if operator._schema.is_mutable and isinstance(result, torch.Tensor):
        return kwargs.get("out", args[0])
    return result if target and target.type == "cpu" else _mapped(torch.Tensor, DeviceTensor, result)


def _copy_from(source, target, non_blocking=False):
    return _compute(aten.copy_.default, target, source)


@cache
def _registered():
    """Once, and for good. The kernels last as long as the library does."""
    _setup_privateuseone_for_python_backend(NAME)
    getattr(torch, NAME).get_amp_supported_dtype = lambda: [torch.bfloat16]
    library = torch.library.Library("aten", "IMPL")
    for name in FACTORIES:
        packet, _, overload = name.partition(".")
        operator = getattr(getattr(aten, packet), overload or "default")
        library.impl(name, partial(_compute, operator), "PrivateUse1")
    library.impl("_copy_from", _copy_from, "PrivateUse1")
    return library


@contextmanager
def second_device():
    """CUDA where there is one, and otherwise the pretend device."""
    if torch.cuda.is_available():
        yield torch.device("cuda", 0)
        return
    _registered()
    # Autograd has no thread for a device that was registered after its first use.
    with torch.autograd.set_multithreading_enabled(False):
        yield torch.device(NAME, 0)
