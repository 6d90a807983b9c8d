"""A method's weights and optimiser state as named tensors, which safetensors can hold."""

from typing import Any

import torch
from torch import Tensor

from uda_core.methods.base import Method


def method_state(method: Method[Any], *, with_optimizers: bool) -> dict[str, Tensor]:
    state = {f"model/{name}": value for name, value in method.state_dict().items()}
    names: dict[Tensor, str] = {parameter: name for name, parameter in method.named_parameters()}
    for number, optimizer in enumerate(method.optimizers if with_optimizers else ()):
        for parameter, slots in optimizer.state.items():
            state |= {f"optimizer/{number}/{names[parameter]}/{slot}": value for slot, value in slots.items()}
    if scaler := method.loss_scaler.state_dict():
        state |= {f"loss_scaler/{name}": torch.tensor(scaler[name]) for name in ("scale", "_growth_tracker")}
    return state


def load_method_state(method: Method[Any], state: dict[str, Tensor]) -> None:
    method.load_state_dict(section(state, "model"))
    scaler = {name: value.item() for name, value in section(state, "loss_scaler").items()}
    method.loss_scaler.load_state_dict(method.loss_scaler.state_dict() | scaler)
    for key, value in section(state, "optimizer").items():
        number, name, slot = key.split("/")
        parameter = method.get_parameter(name)
        optimizer = method.optimizers[int(number)]
        # PyTorch keeps the count of steps on the processor, unless a kernel needs it.
        is_on_device = (
            slot != "step" or optimizer.defaults.get("fused") or optimizer.defaults.get("capturable")
        )
        if slot != "step" and value.shape == parameter.shape:
            # Fused optimisers walk memory in order, so a buffer must have its parameter's layout.
            value = torch.empty_like(parameter).copy_(value)
        optimizer.state[parameter][slot] = value.to(parameter.device) if is_on_device else value


def section(state: dict[str, Tensor], name: str) -> dict[str, Tensor]:
    return {key.partition("/")[2]: value for key, value in state.items() if key.startswith(f"{name}/")}
