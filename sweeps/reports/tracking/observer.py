"""Following a sweep's events in W&B."""

from contextlib import ExitStack

from sweeps import events
from sweeps.reports.tracking.project import Project
from sweeps.reports.tracking.publisher import publishing

# After a sweep, W&B gets half a minute or a twentieth of the sweep's time, as long as it makes progress.
_LEAST_SECONDS, _SHARE_OF_SWEEP, _PATIENCE_SECONDS = 30, 0.05, 15


class WandbObserver(ExitStack):
    """Use it in a `with` block, whose end stops the sending."""

    def __init__(self, project: Project) -> None:
        super().__init__()
        self._project = project

    def __call__(self, event: events.Event) -> None:
        match event:
            case events.Preparing():
                # A missing login is refused here, before any slow work.
                self._publisher = self.enter_context(publishing(self._project))
            case events.RecordOpened(record):
                self.enter_context(self._publisher.following(record))
            case events.Finished(record, seconds):
                limit = max(_LEAST_SECONDS, _SHARE_OF_SWEEP * seconds)
                self._publisher.finish(record, patience=_PATIENCE_SECONDS, limit=limit)
