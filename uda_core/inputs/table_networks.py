"""A table's rows through a user's own network, which is trained or frozen."""

from uda_core.datasets.tables.reader import FeatureTable
from uda_core.datasets.task import Task
from uda_core.inputs.spec import BackboneChoice, InputSpec
from uda_core.inputs.table import TableInput
from uda_core.inputs.weights import cache_own
from uda_core.models.backbones import Backbone, build_backbone
from uda_core.models.own import read_own
from uda_core.models.spec import BackboneSpec
from uda_core.own_code import is_file_name


class _NetworkInput(TableInput):
    backbone: BackboneSpec

    @classmethod
    def choose(cls, task: Task, wanted: BackboneChoice) -> InputSpec | None:
        reader, suits = task.source.reader, wanted.frozen == cls.has_frozen_network
        if not (isinstance(reader, FeatureTable) and is_file_name(wanted.name or "") and suits):
            return None
        return InputSpec(kind=cls.kind, backbone=read_own(wanted.or_default(""), reader.columns.width))

    def download_weights(self) -> str | None:
        return cache_own(self.backbone, self.preprocessing.width)

    def _network(self, weights: str | None) -> Backbone:
        return build_backbone(self.backbone, weights, self.preprocessing.width)


class TrainedTableInput(_NetworkInput):
    """The network gets the columns as the run scales them."""

    kind = "table_network"

    def trained_backbone(self, width: int, weights: str | None) -> Backbone:
        return self._network(weights)


class FrozenTableInput(_NetworkInput):
    """The network gets the columns as they are written, and runs scale its features."""

    kind = "table_features"
    cache_folder = "features"
    has_frozen_network = True
    may_be_measurements = False

    def frozen_network(self, weights: str | None) -> Backbone:
        return self._network(weights).eval()
