"""Process-wide switches for speed. Only a process that we own may set them, never a caller's."""

import ctypes
import platform

import torch
from threadpoolctl import threadpool_limits

_M_TRIM_THRESHOLD, _M_MMAP_MAX = -1, -4


def speed_up_process() -> None:
    """Switches that change how fast results come, and not their precision."""
    if platform.libc_ver()[0] == "glibc":
        # glibc hands large blocks back to the kernel, so each step would fault its activations in anew.
        libc = ctypes.CDLL("libc.so.6")
        libc.mallopt(_M_MMAP_MAX, 0)
        libc.mallopt(_M_TRIM_THRESHOLD, -1)
    if torch.cpu.get_capabilities().get("cpu_name", "").startswith("AMD") and not torch.cuda.device_count():
        # Here oneDNN multiplies matrices twice as fast as MKL, and this switch selects it. The switch only
        # allows bf16: oneDNN takes that up on Intel's AMX, and on these processors stays in fp32.
        torch.backends.mkldnn.matmul.fp32_precision = "bf16"  # type: ignore[attr-defined]


def configure_process(threads: int) -> None:
    threadpool_limits(threads)
    torch.set_num_threads(threads)
    # Momentum of dead units decays into denormal numbers, on which processors are many times slower.
    torch.set_flush_denormal(True)
    torch.backends.cudnn.benchmark = True
    speed_up_process()
