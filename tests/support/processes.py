"""The real command, in a process of its own."""

import contextlib
import subprocess
import sys
from pathlib import Path

import psutil

RUN = [sys.executable, Path(__file__).parents[2] / "sweeps/run.py"]


class Driver:
    def __init__(self, process):
        self.process = process
        self.output = ""

    def read_until(self, text, times=1):
        """Until `text` has been printed `times` more times."""
        wanted = self.output.count(text) + times
        while self.output.count(text) < wanted:
            self.output += (line := self.process.stdout.readline())
            assert line, self.output

    def finish(self):
        self.output += self.process.stdout.read()
        return self.process.wait()

    def descendants(self):
        return psutil.Process(self.process.pid).children(recursive=True)


@contextlib.contextmanager
def started(*flags):
    command = [str(word) for word in (*RUN, *flags)]
    piped = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT, "text": True}
    with subprocess.Popen(command, start_new_session=True, **piped) as process:
        try:
            yield Driver(process)
        finally:
            process.kill()


def survivors(processes):
    _, alive = psutil.wait_procs(processes, timeout=30)
    return [process for process in alive if process.status() != psutil.STATUS_ZOMBIE]
