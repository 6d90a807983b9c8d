"""What every method in the registry must do, with and without the proxy."""

import math
from functools import partial

import pytest
import torch

from tests.support.networks import (
    assert_identical,
    inputs_seen_by,
    make_batch,
    make_method,
    snapshot,
    trainable,
)
from tests.support.runs import BLOB_LABELS, assert_same_state, make_trainer, reported, restored
from uda_core.methods.registry import METHODS

every_method = pytest.mark.parametrize("name", METHODS)
either_way = pytest.mark.parametrize("proxy", [False, True], ids=["alone", "with_proxy"])


def stages(name):
    """A point of progress in each of the method's stages."""
    return (0, 0.3) if name == "adda" else (0.3,)


@every_method
@either_way
class TestContract:
    @pytest.fixture
    def new_trainer(self, name, proxy, blobs):
        return partial(make_trainer, name, blobs, proxy=proxy, confidence=0.5)

    def test_it_learns_with_finite_losses_and_scores(self, new_trainer):
        progress = new_trainer(steps=50, lr=0.05).advance(50)
        assert not progress.diverged
        (last,) = progress.evaluations
        assert all(map(math.isfinite, [*last.terms.values(), *last.scores.values()]))
        assert last.scores["source_accuracy"] > 0.9
        assert (progress.arrays["50/predictions"] == BLOB_LABELS).mean() > 0.9

    def test_every_parameter_gets_a_gradient_and_is_stepped(self, name, proxy):
        method = make_method(name, proxy=proxy, weight_decay=0, lr=0.1)
        before, gradients = snapshot(trainable(method)), {}
        for key, parameter in trainable(method).items():
            parameter.register_hook(partial(gradients.__setitem__, key))
        for progress in stages(name):
            method.update(make_batch(progress))
        assert gradients.keys() == before.keys()
        for key, parameter in trainable(method).items():
            # BatchNorm cancels the bias before it.
            assert key.endswith("bias") or not torch.equal(parameter, before[key]), key
            assert parameter.grad is None

    def test_a_step_never_reads_a_value_or_shapes_a_tensor_by_one(self, name, proxy):
        # Meta tensors hold no values, so `.item()`, `if tensor` and boolean masks all raise.
        method = make_method(name, proxy=proxy, dropout=True).to("meta")
        method.optimizers = []
        steps = [method.update(make_batch(progress, device="meta")) for progress in stages(name)]
        for terms in steps:
            assert all(term.is_meta and term.shape == () for term in terms.values())
            assert terms.keys() == steps[0].keys()

    def test_a_restored_run_equals_an_unbroken_one(self, new_trainer):
        unbroken, trainer, stretches = new_trainer(evaluations=2), new_trainer(evaluations=2), []
        whole = unbroken.advance(6)
        # Before, at and after the first evaluation.
        for stop in (1, 3, 5, 6):
            trainer = restored(trainer)
            stretches.append(trainer.advance(stop))
        assert_same_state(trainer, unbroken)
        assert reported(*stretches) == reported(whole)
        assert_identical(stretches[-1].arrays, {key: whole.arrays[key] for key in stretches[-1].arrays})

    def test_it_shares_its_batches_with_source_only(self, new_trainer, blobs):
        batches = []
        for trainer in (new_trainer(), make_trainer("source_only", blobs)):
            seen, update = [], trainer.method.update
            trainer.method.update = lambda batch, seen=seen, update=update: (
                seen.append(vars(batch)) or update(batch)
            )
            trainer.advance(3)
            batches.append(seen)
        assert len(batches[0]) == 3
        assert_identical(*batches)

    def test_divergence_stops_the_run_early(self, new_trainer):
        progress = new_trainer(steps=1000, lr=1e12).advance(1000)
        assert progress.diverged
        assert progress.step <= 50
        assert not progress.evaluations


@every_method
def test_the_proxy_changes_no_other_initial_weight(name, blobs):
    alone, with_proxy = (make_trainer(name, blobs, proxy=on).method.state_dict() for on in (False, True))
    assert_identical(dict(alone), {key: value for key, value in with_proxy.items() if "proxy" not in key})


@pytest.mark.parametrize(
    ("name", "settings"),
    [("dada", {"m": 0}), ("dada", {"m": 7}), ("dann", {}), ("cdan", {}), ("symnets", {})],
)
def test_methods_with_the_same_layers_start_them_from_the_same_weights(name, settings, blobs):
    method, reference = (
        make_trainer(name, blobs, **settings).method,
        make_trainer("source_only", blobs).method,
    )
    assert_identical(method.encoder.state_dict(), reference.encoder.state_dict())
    assert_identical(method.classifier.state_dict(), reference.classifier.state_dict())


@every_method
def test_fine_tuning_resumes_bit_for_bit_from_the_same_backbone_and_crops(name, resnet_task):
    new_trainer = partial(
        make_trainer, task=resnet_task, steps=3, batch_size=4, confidence=0.3, crop="resized"
    )
    unbroken, broken, reference = new_trainer(name), new_trainer(name), new_trainer("source_only")
    backbone = unbroken.method.encoder[0]
    assert_identical(backbone.state_dict(), reference.method.encoder[0].state_dict())
    assert any(not parameter.is_contiguous() for parameter in backbone.parameters())
    seen = inputs_seen_by(backbone)
    whole = unbroken.advance(3)
    assert_identical(seen[0][:4], reference.data.batch(reference.settings, 0, 0).source)

    broken.advance(1)
    resumed = restored(broken)
    assert reported(resumed.advance(3)) == reported(whole) != []
    assert_same_state(resumed, unbroken)
