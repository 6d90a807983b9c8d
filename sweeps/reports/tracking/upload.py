"""Passing one run through W&B's client."""

import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import wandb

from sweeps.reports.tracking.contents import REVISION, Tracked, group_name
from sweeps.reports.tracking.project import Project

_LONGEST_NAME, _LONGEST_JOB_TYPE = 128, 64


@contextmanager
def uploaded(run: Tracked, project: Project) -> Iterator[Path]:
    """Add to a W&B run whatever it lacks, and close it. Yields the client's own log of that."""
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as scratch:
        tracked = wandb.init(
            entity=project.entity,
            project=project.name,
            id=run.id,
            name=run.name[:_LONGEST_NAME],
            group=group_name(run.record),
            job_type=run.job_type[:_LONGEST_JOB_TYPE],
            tags=run.tags,
            config=run.config,
            dir=scratch,
            resume="allow",
            reinit="create_new",
            settings=_discreet_settings(),
        )
        try:
            # A resumed run's step is one past the last row that W&B has.
            for step, measured in run.history(after_step=tracked.step - 1):
                tracked.log(measured, step=step, commit=True)
            # The revision goes last: it vouches for all that came before.
            tracked.summary.update(run.summary() | {REVISION: run.revision})
        finally:
            tracked.finish(exit_code=int(run.has_failed))
        yield Path(tracked.settings.sync_file)


def _discreet_settings() -> wandb.Settings:
    """By default the client also sends code, git state, console output, packages and machine details."""
    return wandb.Settings(
        save_code=False,
        disable_git=True,
        console="off",
        host="",
        program="uda-sweep",
        x_disable_meta=True,
        x_disable_machine_info=True,
        x_disable_stats=True,
        x_save_requirements=False,
        # By default, the Stop button of W&B's page interrupts the process.
        stop_fn=lambda: None,
    )
