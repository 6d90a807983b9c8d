"""Setting this process up for training."""

import ctypes
import platform

import torch
from threadpoolctl import threadpool_limits

_M_TRIM_THRESHOLD, _M_MMAP_MAX = -1, -4


def best_device() -> torch.device:
    return torch.device("cuda" if torch.cuda.is_available() else "cpu")


def keep_freed_memory() -> None:
    """glibc hands large blocks back to the kernel, so each step would fault its activations in anew."""
    if platform.libc_ver()[0] == "glibc":
        libc = ctypes.CDLL("libc.so.6")
        libc.mallopt(_M_MMAP_MAX, 0)
        libc.mallopt(_M_TRIM_THRESHOLD, -1)


def configure_process(threads: int) -> None:
    threadpool_limits(threads)
    torch.set_num_threads(threads)
    # Momentum of dead units decays into denormal numbers, on which processors are many times slower.
    torch.set_flush_denormal(True)
    torch.backends.cudnn.benchmark = True
    keep_freed_memory()
