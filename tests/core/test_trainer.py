import numpy as np
import pytest
import torch
from safetensors.torch import load

from tests.support.layouts import write_benchmark
from tests.support.networks import assert_identical, snapshot
from tests.support.runs import assert_same_state, image_task, prepared_task, reported
from uda_core.contract.toy import LABELS, restored, small_trainer
from uda_core.datasets.dataset import Dataset
from uda_core.training import evaluation
from uda_core.training.result import evenly_spaced


def test_steps_are_nesterov_sgd_on_the_decaying_rate_with_a_slower_backbone(resnet_task):
    settings = {"steps": 3, "lr": 0.01, "lr_decay": 10, "backbone_lr_ratio": 0.1, "weight_decay": 0.1}
    trainer = small_trainer("source_only", resnet_task, **settings)
    watched = {0.1: next(trainer.method.encoder[0].parameters()), 1: trainer.method.classifier.weight}
    start, gradients = snapshot(watched), {ratio: [] for ratio in watched}
    for ratio, parameter in watched.items():
        parameter.register_hook(lambda gradient, ratio=ratio: gradients[ratio].append(gradient.clone()))
    trainer.advance(3)
    for ratio, parameter in watched.items():
        expected, velocity = start[ratio], 0
        for step, gradient in enumerate(gradients[ratio]):
            decayed = gradient + 0.1 * expected
            velocity = 0.9 * velocity + decayed
            expected = expected - ratio * 0.01 * (1 + 10 * step / 3) ** -0.75 * (decayed + 0.9 * velocity)
        torch.testing.assert_close(parameter.detach(), expected, rtol=0, atol=1e-6)


def test_evaluating_does_not_change_the_run(blobs):
    rarely = small_trainer("emixnet", blobs)
    often = small_trainer("emixnet", blobs, evaluations=3, feature_steps=(0, 2))
    rarely.advance(6)
    often.advance(6)
    assert_same_state(rarely, often)


def test_runs_in_one_process_do_not_disturb_each_other(blobs):
    alone, interleaved, other = (small_trainer("emixnet", blobs, seed=seed) for seed in (0, 0, 1))
    alone.advance(6)
    for stop in (2, 4, 6):
        other.advance(stop)
        interleaved.advance(stop)
    assert_same_state(alone, interleaved)


def test_seeds_and_tasks_have_their_own_initial_weights(blobs):
    renamed = blobs.model_copy(update={"name": "there->here"})
    trainers = [
        small_trainer("dan", task, seed=seed) for task, seed in ((blobs, 0), (blobs, 1), (renamed, 0))
    ]
    assert len({trainer.method.classifier.weight.sum().item() for trainer in trainers}) == 3


def test_terms_are_means_since_the_previous_evaluation(blobs):
    each_step, halves = (small_trainer("dan", blobs, steps=4, evaluations=count) for count in (4, 2))
    losses = [each.terms["loss"] for each in each_step.advance(4).evaluations]
    means = [each.terms["loss"] for each in halves.advance(4).evaluations]
    assert means == pytest.approx([np.mean(losses[:2]), np.mean(losses[2:])])


def test_a_result_keeps_all_predictions_the_last_logits_and_the_features_asked_for(blobs):
    arrays = small_trainer("dan", blobs, evaluations=2, feature_steps=(0, 6)).advance(6).arrays
    assert {name: values.shape for name, values in arrays.items()} == {
        **{f"{step}/{domain}_features": (90, 16) for step in (0, 6) for domain in ("source", "target")},
        "3/predictions": (90,),
        "6/predictions": (90,),
        "6/target_logits": (90, 3),
        "6/validation_logits": (13, 3),
    }
    assert (arrays["6/predictions"] == arrays["6/target_logits"].argmax(1)).all()


def test_source_accuracy_is_measured_on_the_validation_rows(blobs):
    result = small_trainer("dan", blobs, steps=2).advance(2)
    correct = result.arrays["2/validation_logits"].argmax(1) == LABELS[:13]
    assert result.evaluations[0].scores["source_accuracy"] == correct.mean()


def test_a_test_split_is_predicted_but_never_trained_on_or_scored(tmp_path):
    (task,) = Dataset("digits", write_benchmark(tmp_path, "digits")).tasks("mnist:usps")
    prepared = prepared_task(task, name="lenet")
    swapped = prepared.model_copy(update={"target_test": prepared.source})
    usual, other = (small_trainer("dan", each, steps=2).advance(2) for each in (prepared, swapped))
    assert reported(usual) == reported(other)
    assert not np.array_equal(usual.arrays["2/test_logits"], other.arrays["2/test_logits"])
    assert (usual.arrays["2/predictions"] == usual.arrays["2/test_logits"].argmax(1)).all()


def test_a_large_target_is_scored_on_a_sample_but_predicted_in_full(blobs, monkeypatch):
    monkeypatch.setattr(evaluation, "SCORED_TARGET_ROWS", 1)
    for name in ("geometry", "class_fit", "cluster_fit"):
        monkeypatch.setitem(evaluation.SCORES, name, lambda _: 0)
    result = small_trainer("dan", blobs).advance(6)
    assert len(result.arrays["6/predictions"]) == 90
    assert result.evaluations[0].scores["infomax"] == pytest.approx(0)


def test_a_deadline_pauses_after_one_step_and_the_run_goes_on_unchanged(blobs):
    unbroken, paused = small_trainer("dada", blobs), small_trainer("dada", blobs)
    result = paused.advance(6, seconds=0)
    assert (result.step, result.diverged, result.evaluations) == (1, False, [])
    assert reported(restored(paused).advance(6)) == reported(unbroken.advance(6))


def test_only_an_unfinished_checkpoint_holds_momentum(blobs):
    trainer, sections = small_trainer("dan", blobs), []
    for stop in (3, 6):
        trainer.advance(stop)
        sections.append({key.split("/")[0] for key in load(trainer.checkpoint())})
    assert sections == [{"model", "optimizer", "terms", "scaler", "step"}, {"model", "scaler", "step"}]
    assert_identical(restored(trainer).method.state_dict(), trainer.method.state_dict())


@pytest.mark.parametrize("value", [torch.nan, torch.inf, 1e20])
def test_broken_outputs_count_as_divergence_even_with_finite_losses(blobs, value):
    trainer = small_trainer("source_only", blobs)
    # Only evaluation reads the running statistics.
    trainer.method.encoder[1][1].running_mean.fill_(-value)
    result = trainer.advance(6)
    assert (result.step, result.diverged, result.evaluations) == (6, True, [])


def test_lenet_learns_the_generated_images(shapes):
    (task,) = Dataset(str(shapes)).tasks("dark:light")
    trainer = small_trainer(
        "source_only",
        image_task(shapes, name="lenet"),
        steps=30,
        bottleneck=0,
        backbone_lr_ratio=1,
        crop="none",
    )
    predicted = [task.source.classes[number] for number in trainer.advance(30).arrays["30/predictions"]]
    assert np.mean(np.array(predicted) == task.target.labels) > 0.9


@pytest.mark.parametrize(
    ("steps", "count", "expected"),
    [(100, 4, (25, 50, 75, 100)), (10, 3, (3, 7, 10)), (2, 5, (1, 2)), (7, 1, (7,))],
)
def test_evaluations_are_evenly_spaced_and_end_at_the_last_step(steps, count, expected):
    assert evenly_spaced(steps, count) == expected
