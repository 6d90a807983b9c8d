"""A model as one ONNX file, with its preprocessing, its members and its calibration inside."""

import json
import logging
import warnings
from importlib.util import find_spec
from pathlib import Path

import torch
from torch import Tensor, nn

from uda_core.errors import InputError, one_line
from uda_core.export.folder import ONNX
from uda_core.export.model import Model
from uda_core.files import write_whole
from uda_core.inputs.base import tensor_names

_MOST_BYTES = 2 << 30


def check_installed() -> None:
    if not find_spec("onnxscript"):
        raise InputError("--onnx needs the `onnx` extra; install it with: pip install 'uda-sweep[onnx]'")


class _BothOutputs(nn.Module):
    def __init__(self, model: Model) -> None:
        super().__init__()
        self.model = model

    def forward(self, *rows: Tensor) -> tuple[Tensor, Tensor]:
        return self.model.outputs(*rows)


def write_onnx(folder: Path) -> None:
    """For a model that this process has just exported, and whose code is therefore trusted."""
    model = Model(folder, "cpu", trust_code=True)
    if sum(each.nbytes for each in model.state_dict().values()) >= _MOST_BYTES:
        raise InputError(f"the model in {folder} is larger than one ONNX file may be (2 GiB)")
    kinds = tensor_names(model.inputs)
    free = [dict.fromkeys(range(len(each.free_axes)), torch.export.Dim.DYNAMIC) for each in kinds.values()]
    for name in ("torch.onnx", "torch.export", "onnxscript", "onnx_ir"):
        logging.getLogger(name).setLevel(logging.ERROR)
    try:
        with warnings.catch_warnings(action="ignore"):
            program = torch.onnx.export(
                _BothOutputs(model).eval(),
                tuple(each.example() for each in kinds.values()),
                input_names=list(kinds),
                output_names=["probabilities", "resemblance"],
                dynamic_shapes=(tuple(free),),
                verbose=False,
            )
    except torch.onnx.OnnxExporterError as error:
        cause = one_line(error.__cause__ or error)
        raise InputError(f"{folder} is written, but ONNX cannot hold its network: {cause}") from None
    assert program
    for node in program.model.graph.all_nodes():
        # These hold stack traces, with the folders of this machine.
        node.metadata_props.clear()
    program.model.metadata_props["classes"] = json.dumps(model.classes)
    for (name, kind), frozen in zip(kinds.items(), model.frozen, strict=False):
        for ending, text in kind.companion_files(frozen).items():
            write_whole(folder / f"model.{name}.{ending}", text)
    write_whole(folder / ONNX, program.model_proto.SerializeToString())
