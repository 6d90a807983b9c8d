"""Self-training, weight averaging and faster arithmetic."""

from dataclasses import replace

import numpy as np
import pytest
import torch
from torch import nn
from torch.nn import functional

from tests.support.networks import assert_identical, gradient, snapshot
from tests.support.runs import assert_same_state, image_task
from uda_core.cache import cached
from uda_core.contract.toy import CPU, IN_VALIDATION, LABELS, small_trainer
from uda_core.errors import InputError
from uda_core.inputs import prepare
from uda_core.inputs.rows import write_rows
from uda_core.methods.registry import find_method
from uda_core.models.heads import Dropout, Hidden
from uda_core.recipes import resolve_settings
from uda_core.training.device import short_floats
from uda_core.training.process import speed_up_process


def self_training(name, task, progress, **settings):
    """A trainer without dropout, its batch at `progress`, and the add-ons' loss on that."""
    trainer = small_trainer(name, task, **settings)
    for layer in trainer.method.modules():
        if isinstance(layer, nn.Dropout):
            layer.p = 0
    batch = replace(trainer.batch(), progress=progress)
    objective = trainer.method.objective(batch)
    return trainer, batch, sum(addon.loss(batch, objective).loss for addon in trainer.addons)


@pytest.mark.parametrize(("progress", "strength"), [(0.15, 0), (0.375, 0.5), (0.9, 1)])
def test_self_training_is_the_plain_loss_faded_in(blobs, progress, strength):
    settings = {"cluster_weight": 2, "second_view_weight": 3, "confidence": 0.4}
    trainer, batch, added = self_training("dan", blobs, progress, **settings)
    method, (clusters, second_view) = trainer.method, trainer.addons
    logits, second = method.classify(batch.joint())[1][8:], method.classify(second_view.view)[1]
    sure = [row for row in range(8) if logits[row].softmax(0).max() >= 0.4]
    assert 0 < len(sure) < 8
    consistency = sum(-second[row].log_softmax(0)[logits[row].argmax()] for row in sure) / 8
    expected = strength * (2 * functional.cross_entropy(logits, clusters.labels) + 3 * consistency)
    torch.testing.assert_close(gradient(added, method), gradient(expected, method))


@pytest.mark.parametrize("name", ["source_only", "symnets", "adda", "mcd"])
def test_self_training_reaches_any_methods_encoder_and_leaves_its_statistics_alone(name, blobs):
    trainer, _, added = self_training(name, blobs, 0.9, cluster_weight=1, second_view_weight=1)
    assert gradient(added, trainer.method.encoder).any()
    reference, *_ = self_training(name, blobs, 0.9)
    assert_identical(snapshot(trainer.method.named_buffers()), snapshot(reference.method.named_buffers()))


def test_clusters_mend_a_models_scattered_mistakes(blobs):
    (clusters,) = small_trainer("dan", blobs, cluster_weight=1).addons
    mistaken = np.where(np.arange(90) < 30, (LABELS + 1) % 3, LABELS)
    clusters.fit(10 * np.eye(3, dtype=np.float32)[mistaken])
    assert clusters.label(torch.arange(90)).tolist() == LABELS.tolist()


def test_where_the_clusters_say_nothing_the_nearest_source_row_decides(blobs):
    (clusters,) = small_trainer("dan", blobs, cluster_weight=1).addons
    clusters.state["centres"] = torch.zeros(3, 12)
    assert (clusters.label(torch.arange(90)).numpy() == LABELS).mean() > 0.8, "chance is a third"


def with_new_geometry(task):
    files = (task.source, task.source_labels, task.target)
    return task.model_copy(update={"geometry": prepare.prepare_geometry(task.input, *files, None)})


def test_the_labels_of_held_out_source_rows_do_not_reach_training(blobs):
    wrong = np.array([(LABELS + IN_VALIDATION) % 3, IN_VALIDATION]).T
    name = cached("labels/held-out-wrong", lambda path: write_rows(path, wrong))
    tasks = (blobs, with_new_geometry(blobs.model_copy(update={"source_labels": name})))
    trainers = [small_trainer("dan", task, cluster_weight=1) for task in tasks]
    scores = [trainer.advance(6).evaluations[0].scores["source_accuracy"] for trainer in trainers]
    assert scores[0] != scores[1]
    assert_same_state(*trainers)


def test_rows_beyond_the_anchors_get_their_clusters_label(blobs, monkeypatch):
    monkeypatch.setattr(prepare, "ANCHORS", 45)
    monkeypatch.setattr(prepare, "GEOMETRY_VERSION", "few anchors")
    trainer = small_trainer(
        "source_only", with_new_geometry(blobs), steps=400, batch_size=64, cluster_weight=1
    )
    trainer.advance(50)
    batch = trainer.batch()
    assert len(trainer.data.geometry.target) == 45 < batch.target_rows.max()
    assert (trainer.addons[0].labels.numpy() == LABELS[batch.target_rows]).mean() > 0.9

    rows, clusters = torch.arange(90), trainer.addons[0]
    kept = clusters.label(rows)
    monkeypatch.setattr("uda_core.addons.clusters._MOST_VALUES_KEPT", 0)
    assert clusters.label(rows).equal(kept), "located step by step, as in a huge target"


def test_clusters_are_refused_where_features_change():
    with pytest.raises(InputError, match="needs --frozen"):
        resolve_settings(
            find_method("dan"),
            recipe="paper",
            dataset="folder",
            mode="scratch",
            overrides={"cluster_weight": 1},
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
    in_training = torch.bfloat16 if bf16 and short_floats(CPU) else torch.float32
    assert seen == {(True, in_training), (False, torch.float32)}


def test_a_wide_layer_in_bf16_has_nearly_the_same_gradients():
    layer, inputs, found = Hidden(1024, 1024), torch.randn(8, 1024), []
    for allowed in (False, True):
        layer.may_use_bf16 = allowed
        found.append(gradient(layer(inputs).square().sum(), layer))
    assert 0 < (found[1] - found[0]).norm() / found[0].norm() < 0.01
    assert_identical(layer.eval()(inputs), functional.linear(inputs, layer.weight, layer.bias))
