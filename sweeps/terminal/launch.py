"""Running a sweep with the terminal, and W&B if it was asked for, as its observers."""

from contextlib import ExitStack

from rich.filesize import decimal

from sweeps import events
from sweeps.record.store import Record
from sweeps.reports.tracking.publisher import WandbObserver
from sweeps.request import Request
from sweeps.sweep import sweep
from sweeps.terminal.console import console, duration, stop_if_interrupted
from sweeps.terminal.live import LiveView
from sweeps.terminal.summary import show_plan, show_status


def launch(request: Request, *other_observers: events.Observer) -> Record | None:
    with ExitStack() as held:
        observers: list[events.Observer] = [held.enter_context(_TerminalObserver(request)), *other_observers]
        if request.wandb:
            observers.append(held.enter_context(WandbObserver(request.wandb)))
        return sweep(request, observers)


class _TerminalObserver(ExitStack):
    def __init__(self, request: Request) -> None:
        super().__init__()
        self._request = request

    def __call__(self, event: events.Event) -> None:
        match event:
            case events.PlanMade():
                show_plan(event, in_full=self._request.dry_run)
            case events.RecordOpened(record):
                self._view = self.enter_context(LiveView(record))
            case events.TrainingStarted(resources, forecast):
                needs = forecast and f"{duration(forecast.seconds)} and {decimal(forecast.disk_bytes)}"
                console.print(f"Running {resources}." + (f" Expect about {needs} of disk." if needs else ""))
            case events.RunCommitted(run, share_done):
                self._view.update(run, share_done)
                stop_if_interrupted()
            case events.Stopped(folder):
                self.close()
                if self._request.keeps_record:
                    console.print(f"Stopped. Finished work is kept in {folder}; to resume:")
                    console.print(f"  {self._request.command}")
            case events.Finished(record, seconds):
                self.close()
                console.print(f"Finished in {duration(seconds)}.\n")
                show_status(record, with_advice=self._request.keeps_record)
