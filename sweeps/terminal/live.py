"""Progress while a sweep runs: one view that redraws on a terminal, plain lines anywhere else."""

import os
import sys
import time
from typing import Self

from rich.console import Group, RenderableType
from rich.live import Live
from rich.progress_bar import ProgressBar
from rich.text import Text

from sweeps.record.schema import Run
from sweeps.record.store import Record
from sweeps.reports.results import Results
from sweeps.reports.standings import describe
from sweeps.terminal.console import console, duration
from sweeps.terminal.summary import leaders

_SECONDS_BETWEEN_RANKINGS = 1


class LiveView:
    def __init__(self, record: Record) -> None:
        self._record = record
        self._results = Results(record)
        self._started = self._updated = self._ranked = time.monotonic()
        self._steps_before = record.steps_done()
        self._share = record.share_done()
        self._seconds_left: float | None = None
        self._leaders: RenderableType = Text("")
        self._live = Live(get_renderable=self._draw, console=console, transient=True, refresh_per_second=2)

    def __enter__(self) -> Self:
        if self._steps_before:
            console.print(f"Resuming from {self._steps_before:,} steps of finished work.")
        if console.is_terminal:
            self._live.start()
        self._hook = sys.breakpointhook
        if self._live.is_started and "PYTHONBREAKPOINT" not in os.environ:
            sys.breakpointhook = self._debug
        return self

    def __exit__(self, *_: object) -> None:
        sys.breakpointhook = self._hook
        self._live.stop()

    def _debug(self, *_: object, **__: object) -> None:
        """The view would draw over the debugger's prompt."""
        import pdb

        self._live.stop()
        pdb.Pdb().set_trace(sys._getframe(1))

    def update(self, run: Run, share_done: float) -> None:
        self._updated, done = time.monotonic(), self._record.steps_done()
        self._share = share_done
        if done > self._steps_before:
            seconds_a_step = (self._updated - self._started) / (done - self._steps_before)
            self._seconds_left = seconds_a_step * done * (1 / self._share - 1)
        if not console.is_terminal:
            console.print(f"[{self._progress()}] {self._news(run)}")
        elif self._updated - self._ranked > _SECONDS_BETWEEN_RANKINGS:
            self._leaders, self._ranked = leaders(self._results), self._updated

    def _progress(self) -> str:
        now = time.monotonic()
        text = f"{self._share:.0%}, {duration(now - self._started)}"
        if self._seconds_left is None:
            return text
        return f"{text}, about {duration(max(1, self._seconds_left - (now - self._updated)))} left"

    def _news(self, run: Run) -> str:
        result = self._results.of_run(run)
        which = f"{describe(result.candidate, self._record.plan)}, {result.task.name}, seed {run.key.seed}"
        if run.failure or run.diverged:
            return f"{which}: {result.status} at step {run.step:,}"
        score = "" if result.score is None else f", {self._record.plan.score} {result.score:.3f}"
        return f"{which}: step {run.step:,}{score}"

    def _draw(self) -> RenderableType:
        bar = ProgressBar(total=1, completed=self._share, width=40)
        return Group(Text(""), bar, Text(f"  {self._progress()}\n"), self._leaders)
