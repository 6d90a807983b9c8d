"""Run as a script, with a private Ray's folder, once the sweep that started that Ray has been killed.

The folder would otherwise stay for ever, and Ray's two agents for a minute.
"""

import shutil
import sys
import time
from contextlib import suppress

import psutil


def end_agents(folder: str) -> None:
    """One that is starting names the folder in its command. Later it has a title instead, and logs there."""
    for process in psutil.process_iter():
        with suppress(psutil.Error):
            words = process.cmdline()
            if "agent" in " ".join(words[:3]).lower():
                paths = (*words, *(each.path for each in process.open_files()))
                if any(f"{folder}/" in path for path in paths):
                    process.kill()


if __name__ == "__main__":
    # Again, for one that was just being started or renamed.
    for _ in range(3):
        end_agents(sys.argv[1])
        time.sleep(0.5)
    shutil.rmtree(sys.argv[1], ignore_errors=True)
