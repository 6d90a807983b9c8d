from itertools import product

import pytest
import torch
from torchvision.transforms.v2 import functional as vision

from tests.support.networks import assert_identical
from tests.support.runs import batch_of
from uda_core.contract.toy import CPU, IN_VALIDATION, LABELS
from uda_core.inputs.augment import to_inputs
from uda_core.inputs.prepared import TaskData
from uda_core.models.spec import PixelFormat
from uda_core.settings import Settings
from uda_core.training.batches import sample_rows

PIXELS = PixelFormat(stored_size=10, size=8, mean=(0.4, 0.5, 0.6), std=(0.2, 0.3, 0.4))


@pytest.mark.parametrize(("rows", "size"), [(10, 4), (12, 4), (5, 16), (1, 2)])
def test_steps_walk_through_whole_shuffled_passes(rows, size):
    passes = torch.cat([sample_rows(rows, size, step, "stream") for step in range(rows)]).view(size, rows)
    assert (passes.sort().values == torch.arange(rows)).all()
    assert rows == 1 or len(passes.unique(dim=0)) > 1


def test_a_batch_depends_on_the_seed_the_task_and_the_step_alone(resnet_task):
    def batch(task=resnet_task, seed=0, step=5):
        return batch_of(
            TaskData(task, Settings(), holdout=True, device=CPU), Settings(batch_size=8), seed, step
        )

    first = batch()
    for other in (batch(seed=1), batch(step=6), batch(resnet_task.model_copy(update={"name": "other"}))):
        assert not torch.equal(first.source_rows, other.source_rows)
        assert not torch.equal(first.target_rows, other.target_rows)
    torch.manual_seed(9)
    assert_identical(vars(batch()), vars(first))


@pytest.mark.parametrize("holdout", [True, False])
def test_rows_arrive_with_their_labels_and_validation_rows_only_without_holdout(blobs, holdout):
    data, seen = TaskData(blobs, Settings(), holdout=holdout, device=CPU), set()
    source, target = (torch.from_numpy(rows.take(range(90))).float() for rows in (data.source, data.target))
    for step in range(9):
        batch = batch_of(data, Settings(batch_size=10, steps=9), 0, step)
        rows = torch.cdist(batch.source, source).argmin(1)
        assert batch.labels.tolist() == LABELS[rows].tolist()
        assert torch.equal(data.training_rows[batch.source_rows], rows)
        assert torch.equal(batch.target, target[batch.target_rows])
        assert not torch.equal(batch.source_rows, batch.target_rows)
        assert batch.progress == step / 9
        seen.update(rows.tolist())
    assert seen == {row for row in range(90) if not (holdout and IN_VALIDATION[row])}


def test_evaluation_gets_every_row_in_order_across_pieces(blobs):
    data, positions = TaskData(blobs, Settings(), holdout=True, device=CPU), [*range(90)] * 4
    pieces = list(data.in_order(data.target, positions))
    assert len(pieces) > 1
    assert torch.equal(torch.cat(pieces), torch.from_numpy(data.target.take(positions)).float())


def stored_images(count):
    return torch.randint(256, (count, 10, 10, 3), dtype=torch.uint8)


def normalised(stored):
    return vision.normalize(stored.permute(0, 3, 1, 2) / 255, PIXELS.mean, PIXELS.std)


def test_evaluation_inputs_are_torchvisions_centre_crop_in_channels_last():
    stored = stored_images(3)
    inputs = to_inputs(stored, PIXELS)
    torch.testing.assert_close(inputs, vision.center_crop(normalised(stored), [8]))
    assert inputs.is_contiguous(memory_format=torch.channels_last)


@pytest.mark.parametrize(("crop", "offsets"), [("random", range(3)), ("center", [1])])
def test_plain_crops_are_torchvisions_at_every_offset_flipped_or_not(crop, offsets):
    stored = stored_images(200)
    inputs = to_inputs(stored, PIXELS, crop, torch.Generator().manual_seed(0))
    windows = [vision.crop(normalised(stored), *corner, 8, 8) for corner in product(offsets, offsets)]
    windows += [vision.horizontal_flip(window) for window in windows]
    matches = (torch.stack(windows) - inputs).abs().amax((2, 3, 4)) < 1e-4
    assert matches.any(0).all()
    assert matches.any(1).all()


def test_resized_crops_stay_inside_the_image_within_torchvisions_ranges():
    pixels = PixelFormat(stored_size=64, size=8, mean=(0, 0), std=(1 / 255, 1 / 255))
    # Each pixel holds its own coordinates, so a crop shows where it came from.
    ramps = torch.stack(torch.meshgrid(torch.arange(64), torch.arange(64), indexing="xy"), dim=2).byte()
    inputs = to_inputs(ramps.expand(400, -1, -1, -1), pixels, "resized", torch.Generator().manual_seed(0))
    first, last = ((inputs[:, :, corner, corner] + 0.5) / 64 for corner in (0, -1))
    signed, centres = (last - first) * 8 / 7, (last + first) / 2
    width, height = signed[:, 0].abs(), signed[:, 1]
    area, aspect = width * height, width / height
    assert 0.079 < area.min() < 0.1 and 0.9 < area.max() < 1.001
    assert 0.749 < aspect.min() < 0.8 and 1.25 < aspect.max() < 1.334
    assert ((centres - 0.5).abs() + signed.abs() / 2).max() < 0.501
    assert centres.min() < 0.25 and centres.max() > 0.75
    assert 0.4 < (signed[:, 0] < 0).float().mean() < 0.6


def test_augmentation_differs_between_steps_and_between_domains(resnet_task):
    # The same rows on both sides, and a whole pass a step: only the crops can differ.
    data = TaskData(
        resnet_task.model_copy(update={"target": resnet_task.source}), Settings(), holdout=False, device=CPU
    )
    first, second = (batch_of(data, Settings(batch_size=36), 0, step) for step in (0, 1))
    source = first.source[first.source_rows.argsort()]
    assert not torch.equal(source, first.target[first.target_rows.argsort()])
    assert not torch.equal(source, second.source[second.source_rows.argsort()])


def test_jitter_warps_each_image_a_little_and_never_flips():
    pixels = PixelFormat(stored_size=28, size=28, mean=(0, 0), std=(1 / 255, 1 / 255))
    ramps = torch.stack(torch.meshgrid(torch.arange(28), torch.arange(28), indexing="xy"), dim=2).byte()
    inputs = to_inputs(ramps.expand(200, -1, -1, -1), pixels, "jitter", torch.Generator().manual_seed(0), 0.5)
    moved = (inputs - ramps.permute(2, 0, 1))[:, :, 7:21, 7:21].abs().amax((1, 2, 3))
    assert 0.1 < moved.min() < moved.max() < 28 / 5
    assert (inputs[:, 0, 14, 20] > inputs[:, 0, 14, 7]).all()
    assert len(inputs.unique(dim=0)) == 200
    unwarped = to_inputs(ramps[None], pixels, "jitter", warp=0)
    torch.testing.assert_close(unwarped[0], ramps.permute(2, 0, 1).float(), rtol=0, atol=1e-3)
