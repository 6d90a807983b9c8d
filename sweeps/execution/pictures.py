"""DADA's Appendix A, drawn from the checkpoints of finished runs."""

import logging

from sweeps.execution.coordinator import Coordinator
from uda_core.diagnostics.inversion import pseudo_domain_pictures
from uda_core.training.device import best_device
from uda_core.training.process import configure_process
from uda_core.training.trainer import Trainer

log = logging.getLogger(__name__)


def draw_pictures(coordinator: Coordinator) -> None:
    """Add the figure's arrays to the table's runs that lack them. One seed's take as long as a run."""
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
