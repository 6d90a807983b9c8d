"""Joint Adaptation Network (Long et al. 2017): align features and predictions together by MMD."""

from torch import nn
from torch.nn import functional

from uda_core.losses.product_kernels import joint_mmd
from uda_core.methods.base import Method
from uda_core.methods.dan import DANSettings
from uda_core.methods.step import Batch, Objective
from uda_core.models.heads import dense


class JAN(Method[DANSettings]):
    settings_class = DANSettings

    def make_bottleneck(self, inputs: int) -> nn.Module:
        return dense(inputs, self.width, batch_norm=True, dropout=0.5)

    def objective(self, batch: Batch) -> Objective:
        features, logits = self.classify(batch.joint())
        source_loss = functional.cross_entropy(logits.chunk(2)[0], batch.labels)
        discrepancy = joint_mmd(features, logits)
        terms = {"source_loss": source_loss, "discrepancy_loss": discrepancy}
        return Objective(source_loss + self.settings.mmd_weight * discrepancy, terms, features, logits)
