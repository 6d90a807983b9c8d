"""Self-training, weight averaging and faster arithmetic."""

from dataclasses import replace

import numpy as np
import pytest
import torch
from torch import nn
from torch.nn import functional

from tests.support.networks import assert_identical, gradient, make_batch, make_method, snapshot
from tests.support.runs import image_task
from uda_core.contract.toy import CPU, LABELS, small_trainer
from uda_core.data import prepare
from uda_core.errors import InputError
from uda_core.methods.self_training import self_training
from uda_core.models.heads import Dropout, Hidden
from uda_core.recipes import resolve_settings
from uda_core.training.clusters import Clusters
from uda_core.training.machine import has_fast_bf16, speed_up_process


def added_loss(method, batch):
    return self_training(method.encoder, method.classifier, method.settings, batch, method.objective(batch))[
        0
    ]


@pytest.mark.parametrize(("progress", "strength"), [(0.15, 0), (0.375, 0.5), (0.9, 1)])
def test_self_training_is_the_plain_loss_faded_in(progress, strength):
    method = make_method("dan", cluster_weight=2, second_view_weight=3, confidence=0.31)
    labels, view = torch.arange(8) % 4, torch.randn(8, 6)
    batch = replace(make_batch(progress), cluster_labels=labels, second_view=view)
    logits, second = method.classify(batch.joint())[1][8:], method.classify(view)[1]
    sure = [row for row in range(8) if logits[row].softmax(0).max() >= 0.31]
    assert 0 < len(sure) < 8
    consistency = sum(-second[row].log_softmax(0)[logits[row].argmax()] for row in sure) / 8
    expected = strength * (2 * functional.cross_entropy(logits, labels) + 3 * consistency)
    torch.testing.assert_close(gradient(added_loss(method, batch), method), gradient(expected, method))


@pytest.mark.parametrize("name", ["source_only", "symnets", "adda", "mcd"])
def test_self_training_reaches_any_methods_encoder_and_leaves_its_statistics_alone(name):
    method, reference = (make_method(name, cluster_weight=1, second_view_weight=1) for _ in range(2))
    batch = replace(make_batch(0.9), cluster_labels=torch.arange(8) % 4, second_view=torch.randn(8, 6))
    assert gradient(added_loss(method, batch), method.encoder).any()
    reference.objective(batch)
    assert_identical(snapshot(method.named_buffers()), snapshot(reference.named_buffers()))


def test_clusters_mend_a_models_scattered_mistakes(blobs):
    clusters = Clusters(small_trainer("dan", blobs).data)
    mistaken = np.where(np.arange(90) < 30, (LABELS + 1) % 3, LABELS)
    clusters.fit(10 * np.eye(3, dtype=np.float32)[mistaken])
    assert clusters.labels(None, torch.arange(90), step=1).tolist() == LABELS.tolist()


def test_where_the_clusters_say_nothing_the_nearest_source_row_decides(blobs):
    clusters = Clusters(small_trainer("dan", blobs).data)
    clusters.state["centres"] = torch.zeros(3, 12)
    assert (clusters.labels(None, torch.arange(90), step=1).numpy() == LABELS).mean() > 0.9


def test_rows_beyond_the_anchors_get_their_clusters_label(blobs, monkeypatch):
    monkeypatch.setattr(prepare, "ANCHORS", 45)
    monkeypatch.setattr(prepare, "digest", lambda *_: "few-anchors")
    task = blobs.model_copy(update={"geometry": prepare.prepare_geometry(blobs)})
    trainer = small_trainer("source_only", task, steps=400, batch_size=64, cluster_weight=1)
    trainer.advance(50)
    batch = trainer.batch()
    assert len(trainer.data.geometry.target) == 45 < batch.target_rows.max()
    assert (batch.cluster_labels.numpy() == LABELS[batch.target_rows]).mean() > 0.9


def test_clusters_are_refused_where_features_change():
    with pytest.raises(InputError, match="needs --frozen"):
        resolve_settings(
            "dan", recipe="paper", dataset="folder", mode="scratch", overrides={"cluster_weight": 1}
        )


def test_the_final_weights_are_the_mean_of_the_sampled_ones(blobs):
    plain, samples = small_trainer("dann", blobs, steps=45), []
    for stop in (25, 35, 45):
        plain.advance(stop)
        samples.append(snapshot(plain.method.state_dict()))
    averaged = small_trainer("dann", blobs, steps=45, averaging=0.5)
    averaged.advance(45)
    for name, value in averaged.method.state_dict().items():
        is_averaged = value.is_floating_point() and not name.startswith("discriminator")
        expected = sum(each[name] for each in samples) / 3 if is_averaged else samples[-1][name]
        torch.testing.assert_close(value, expected)


def test_dropout_drops_its_share_and_keeps_the_mean():
    layer, ones = Dropout(0.25), torch.ones(100_000)
    assert layer(ones).unique().tolist() == pytest.approx([0, 4 / 3])
    assert layer(ones).mean() == pytest.approx(1, abs=0.01)
    assert layer.eval()(ones) is ones


def test_faster_matrix_products_are_still_fp32():
    speed_up_process()
    left, right = torch.randn(2, 256, 256)
    assert (left @ right - left.double() @ right.double()).abs().max() < 1e-3


@pytest.mark.parametrize("bf16", [True, False])
def test_a_backbone_trains_in_bf16_if_it_may_and_is_evaluated_in_fp32(shapes, bf16):
    trainer, seen = small_trainer("dan", image_task(shapes, name="lenet"), bf16=bf16), set()
    for layer in trainer.method.modules():
        if isinstance(layer, nn.Conv2d):
            layer.register_forward_hook(lambda layer, _, output: seen.add((layer.training, output.dtype)))
    trainer.advance(6)
    in_training = torch.bfloat16 if bf16 and has_fast_bf16(CPU) else torch.float32
    assert seen == {(True, in_training), (False, torch.float32)}


def test_a_wide_layer_in_bf16_has_nearly_the_same_gradients():
    layer, inputs, found = Hidden(1024, 1024), torch.randn(8, 1024), []
    for allowed in (False, True):
        layer.may_use_bf16 = allowed
        found.append(gradient(layer(inputs).square().sum(), layer))
    assert 0 < (found[1] - found[0]).norm() / found[0].norm() < 0.01
    assert_identical(layer.eval()(inputs), functional.linear(inputs, layer.weight, layer.bias))
