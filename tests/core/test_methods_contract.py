"""What every method in the registry must do."""

from functools import partial

import pytest

from tests.support.networks import (
    assert_identical,
    inputs_seen_by,
)
from tests.support.runs import assert_same_state, batch_of, reported
from uda_core.contract.checks import CHECKS, VARIANTS, run_check
from uda_core.contract.toy import restored, small_trainer
from uda_core.methods.registry import METHODS

every_method = pytest.mark.parametrize("name", METHODS)


@every_method
@pytest.mark.parametrize("variant", VARIANTS)
@pytest.mark.parametrize("check", CHECKS)
def test_the_contract(check, name, variant):
    run_check(check, name, variant)


@every_method
def test_it_shares_its_batches_with_source_only(name, blobs):
    trainers = (
        small_trainer(name, blobs, proxy=True, second_view_weight=1),
        small_trainer("source_only", blobs),
    )
    for step in (1, 2, 3):
        ours, theirs = (
            (batch.source, batch.labels, batch.target) for batch in (each.batch() for each in trainers)
        )
        assert_identical(ours, theirs)
        for trainer in trainers:
            trainer.advance(step)


@every_method
def test_the_proxy_changes_no_other_initial_weight(name, blobs):
    alone, with_proxy = (small_trainer(name, blobs, proxy=on).method.state_dict() for on in (False, True))
    assert_identical(dict(alone), {key: value for key, value in with_proxy.items() if "proxy" not in key})


@pytest.mark.parametrize(
    ("name", "settings"),
    [("dada", {"m": 0}), ("dada", {"m": 7}), ("dann", {}), ("cdan", {}), ("symnets", {})],
)
def test_methods_with_the_same_layers_start_them_from_the_same_weights(name, settings, blobs):
    method, reference = (
        small_trainer(name, blobs, **settings).method,
        small_trainer("source_only", blobs).method,
    )
    assert_identical(method.encoder.state_dict(), reference.encoder.state_dict())
    assert_identical(method.classifier.state_dict(), reference.classifier.state_dict())


@every_method
def test_fine_tuning_resumes_bit_for_bit_from_the_same_backbone_and_crops(name, resnet_task):
    new_trainer = partial(
        small_trainer, task=resnet_task, steps=3, batch_size=4, confidence=0.3, crop="resized"
    )
    unbroken, broken, reference = new_trainer(name), new_trainer(name), new_trainer("source_only")
    backbone = unbroken.method.encoder[0]
    assert_identical(backbone.state_dict(), reference.method.encoder[0].state_dict())
    assert any(not parameter.is_contiguous() for parameter in backbone.parameters())
    seen = inputs_seen_by(backbone)
    whole = unbroken.advance(3)
    assert_identical(seen[0][:4], batch_of(reference.data, reference.settings, 0, 0).source)

    broken.advance(1)
    resumed = restored(broken)
    assert reported(resumed.advance(3)) == reported(whole) != []
    assert_same_state(resumed, unbroken)
