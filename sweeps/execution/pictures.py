"""Pictures for the report, stored in the record while the data is at hand."""

import logging
from contextlib import suppress

import numpy as np
from PIL import ImageOps

from sweeps.answers.findings import answered_tasks, findings_of
from sweeps.execution.coordinator import Coordinator
from uda_core.datasets.images import ImageReader
from uda_core.diagnostics.inversion import pseudo_domain_pictures
from uda_core.training.device import best_device
from uda_core.training.process import configure_process
from uda_core.training.trainer import Trainer

log = logging.getLogger(__name__)
_THUMBNAIL = (112, 112)


def draw_pictures(coordinator: Coordinator) -> None:
    _store_disputed_images(coordinator)
    _draw_pseudo_domains(coordinator)


def _store_disputed_images(coordinator: Coordinator) -> None:
    record = coordinator.record
    for task in answered_tasks(record):
        target = coordinator.prepared.tasks[task].target
        if not isinstance(target.reader, ImageReader):
            continue
        findings, positions, pictures = findings_of(record, task), target.positions, {}
        for each in findings.disputed:
            # The file may have gone since it was cached.
            with suppress(OSError):
                image = target.reader.image(positions[each.row]).convert("RGB")
                pictures[f"picture_{each.row}"] = np.asarray(ImageOps.pad(image, _THUMBNAIL, color="white"))
        record.add_arrays(findings.choice.origin, pictures)


def _draw_pseudo_domains(coordinator: Coordinator) -> None:
    """DADA's Appendix A, for the table's runs that lack it. One seed's take as long as a run."""
    record, seed = coordinator.record, coordinator.record.plan.pictured_seed
    if seed is None:
        return
    configure_process(threads=1)
    for candidate in filter(None, map(record.candidate_in, record.plan.rows)):
        for run in filter(record.is_done, record.runs_of(candidate, [seed])):
            is_drawn = record.array(run, run.step, "inversion_pictures") is not None
            if not is_drawn and (checkpoint := record.checkpoint(run)):
                log.info("Drawing the pseudo domains of %s", run.key)
                trainer = Trainer(coordinator.run_spec(run.key), best_device())
                trainer.restore(checkpoint)
                record.add_arrays(run, pseudo_domain_pictures(trainer))
