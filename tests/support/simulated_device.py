"""A pretend accelerator. Its tensors compute on the processor, keep CUDA's rules, and count every wait.

It cannot be unregistered, so import it only in a process of its own. It knows nothing of streams, cuDNN
or memory.
"""

from collections import Counter
from functools import partial

import torch
from torch.utils import backend_registration
from torch.utils._python_dispatch import return_and_correct_aliasing
from torch.utils._pytree import tree_leaves, tree_map_only

aten, Key = torch.ops.aten, torch._C.DispatchKey
RANDOM = torch.Generator()
WAITS = Counter()
"""By operation, how often the processor would have waited for a GPU."""
_READS_VALUES = {
    *("_local_scalar_dense", "is_nonzero", "equal", "nonzero", "masked_select", "bincount"),
    *("_unique2", "unique_dim", "_linalg_svd", "_linalg_eigh", "_linalg_check_errors"),
}


class _Module(backend_registration._DummyBackendModule):
    """What `torch.cuda` is to CUDA."""

    manual_seed = manual_seed_all = RANDOM.manual_seed

    def get_amp_supported_dtype(self):
        return [torch.bfloat16, torch.float16]

    def is_bf16_supported(self, including_emulation):
        return True

    def set_device(self, device):
        assert device.index == 0

    def synchronize(self):
        WAITS["synchronize"] += 1


backend_registration._setup_privateuseone_for_python_backend("sim", backend_module=_Module())
torch.autograd.set_multithreading_enabled(False)
DEVICE = torch.device("sim", 0)


class OnDevice(torch.Tensor):
    __torch_function__ = torch._C._disabled_torch_function_impl
    is_cuda = True

    @staticmethod
    def __new__(cls, values):
        layout = {
            "strides": values.stride(),
            "storage_offset": values.storage_offset(),
            "dtype": values.dtype,
        }
        with torch.inference_mode(values.is_inference()):
            tensor = torch.Tensor._make_wrapper_subclass(cls, values.shape, device=DEVICE, **layout)
        tensor.held = values
        return tensor

    def __repr__(self):
        return f"OnDevice({self.held!r})"

    # With these two, `Module.to` replaces each parameter whole.
    def __tensor_flatten__(self):
        return ["held"], None

    @staticmethod
    def __tensor_unflatten__(parts, *_):
        return OnDevice(parts["held"])

    def tolist(self):
        return self.cpu().tolist()

    def numpy(self, **_):
        raise TypeError("a tensor on the device has no NumPy array")

    @classmethod
    def __torch_dispatch__(cls, operation, types, args=(), kwargs=None):
        return _run(operation, *args, **kwargs or {})


def _is_on_host(value):
    return isinstance(value, torch.Tensor) and not isinstance(value, OnDevice)


def _count_copy(source, to_device, non_blocking):
    if not _is_on_host(source) and not to_device:
        WAITS["download"] += 1
    if _is_on_host(source) and to_device and not non_blocking:
        WAITS["blocking upload"] += 1


def _check_devices(operation, name, args, kwargs):
    if name in ("index", "index_put", "index_put_", "_index_put_impl_"):
        # Indices may be on the host. They are then uploaded, and a mask must be counted.
        for index in filter(torch.is_tensor, args[1]):
            if _is_on_host(index) or index.dtype == torch.bool:
                WAITS["index"] += 1
        args = (args[0], args[2:])
    mixed = (
        (_is_on_host(each) and each.dim()) or isinstance(each, torch.Generator)
        for each in tree_leaves((args, kwargs))
    )
    if any(mixed) or (operation._schema.is_mutable and args and _is_on_host(args[0])):
        raise RuntimeError(f"{operation} mixes the device with the host")


def _compute(operation, args, kwargs):
    args, kwargs = tree_map_only(OnDevice, lambda each: each.held, (args, kwargs))
    if torch.Tag.nondeterministic_seeded not in operation.tags:
        return operation(*args, **kwargs)
    with torch.random.fork_rng(devices=[]):
        torch.set_rng_state(RANDOM.get_state())
        result = operation(*args, **kwargs)
        RANDOM.set_state(torch.get_rng_state())
    return result


def _run(operation, *args, **kwargs):
    name = operation.overloadpacket.__name__
    # In inference mode, operations such as `linear` arrive before they are taken apart.
    if operation.has_kernel_for_dispatch_key(Key.CompositeImplicitAutograd) and name != "native_batch_norm":
        return operation._op_dk(Key.CompositeImplicitAutograd, *args, **kwargs)
    stays = torch.device(kwargs.get("device") or DEVICE).type == DEVICE.type
    kwargs = {key: "cpu" if key == "device" else each for key, each in kwargs.items() if key != "pin_memory"}
    if name == "_to_copy":
        _count_copy(args[0], stays, kwargs.pop("non_blocking", False))
    elif name == "copy_":
        _count_copy(args[1], not _is_on_host(args[0]), any(args[2:]))
    else:
        _check_devices(operation, name, args, kwargs)
    if name in _READS_VALUES:
        WAITS[name] += 1

    result, reshapes = _compute(operation, args, kwargs), torch.Tag.inplace_view in operation.tags
    if name.endswith("_") and operation._schema.is_mutable and operation._schema.returns and not reshapes:
        return args[0]
    result = tree_map_only(torch.Tensor, OnDevice, result) if stays else result
    return (
        return_and_correct_aliasing(operation, args, kwargs, result)
        if reshapes or "out" in kwargs
        else result
    )


def _in_autocast(operation, is_short, *args, **kwargs):
    floats = torch.get_autocast_dtype(DEVICE.type) if is_short else torch.float32
    with torch._C._ExcludeDispatchKeyGuard(torch._C.DispatchKeySet(Key.AutocastPrivateUse1)):
        cast = tree_map_only(
            OnDevice, lambda each: each.to(floats) if each.is_floating_point() else each, args
        )
        return operation(*cast, **kwargs)


_kernels, _fallbacks = torch.library.Library("aten", "IMPL"), torch.library.Library("_", "IMPL")
# What makes a tensor has none to dispatch on.
for _maker in (
    *(
        aten.empty.memory_format,
        aten.arange.start,
        aten.arange.start_step,
        aten.eye.m,
        aten.randperm.generator,
    ),
    *(
        each.default
        for each in (aten.empty_strided, aten.arange, aten.eye, aten.randperm, aten.rand, aten.randn)
    ),
    *(each.default for each in (aten.zeros, aten.ones, aten.full, aten.linspace, aten.scalar_tensor)),
):
    _kernels.impl(_maker, partial(_run, _maker), "PrivateUse1")
_kernels.impl(
    "_copy_from", lambda source, to, *flags: _run(aten.copy_.default, to, source, *flags), "PrivateUse1"
)
_fallbacks.fallback(torch.library.fallthrough_kernel, "AutocastPrivateUse1")
for _cast in (aten.conv2d, aten.linear, aten.matmul, aten.scaled_dot_product_attention, aten.layer_norm):
    _kernels.impl(
        _cast.default,
        partial(_in_autocast, _cast.default, _cast is not aten.layer_norm),
        "AutocastPrivateUse1",
    )
