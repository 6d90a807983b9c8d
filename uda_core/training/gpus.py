"""Which of this machine's GPUs work. A process of its own tries them, so this one takes no memory there."""

import logging
import os
import subprocess
import sys
from functools import cache

import torch

from uda_core.training.device import CPU, asked_device

log = logging.getLogger(__name__)
_TRIAL = """
import torch
for number in range(torch.cuda.device_count()):
    torch.ones(1, device=f"cuda:{number}").add_(1).item()
    print(torch.cuda.get_device_name(number))
"""


@cache
def working_gpus() -> tuple[str, ...]:
    """Their names. There are none if any fails, as Ray could place a run on that one."""
    if asked_device() == CPU or not torch.cuda.device_count():
        return ()
    tried = subprocess.run(
        [sys.executable, "-P", "-c", _TRIAL], capture_output=True, text=True, errors="replace"
    )
    if not tried.returncode:
        return tuple(tried.stdout.splitlines())
    lines = tried.stderr.splitlines() or ["it crashed"]
    cause = next((line for line in reversed(lines) if "Error: " in line), lines[-1])
    # Another of the GPUs may work, and `best_device` must not take it for some of the work.
    os.environ["UDA_DEVICE"] = str(asked_device() or CPU)
    log.warning(f"PyTorch cannot use this machine's GPU, so the processor does the work: {cause}")
    return ()
