"""Where a record keeps its header, and what it knows of the data and of the user's methods."""

from pathlib import Path

from sweeps.spaces.definition import PlannedTask
from uda_core.files import digest
from uda_core.inputs.spec import InputSpec
from uda_core.models.spec import BackboneSpec

HEADER = "sweep.json"


def rows_file(folder: Path, fingerprint: str) -> Path:
    return folder / "data" / f"{fingerprint}.parquet"


def columns_file(folder: Path, task: PlannedTask) -> Path:
    """A source table's format, so that exporting needs no data."""
    return folder / "data" / f"{task.source_data}.columns.json"


def geometry_file(folder: Path, task: PlannedTask, spec: InputSpec) -> Path:
    """A task's geometry, so that scores can be replayed from the record alone."""
    backbone = spec.backbone or BackboneSpec(name=spec.kind, frozen=True)
    # The name is part of the format, so it takes these fields and no later ones.
    fields = backbone.model_dump(include={"name", "frozen", "pretrained", "image_size"})
    return folder / "data" / f"{digest(task.source_data, task.target_data, fields)}.geometry.safetensors"


def method_file(folder: Path, name: str, fingerprint: str) -> Path:
    """A user's method as it was. It is never run from here."""
    return folder / "methods" / f"{name}-{fingerprint}.py"
