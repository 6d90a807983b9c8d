"""`python sweeps/run.py FLAGS` is `uda-sweep run FLAGS`."""

import sys
from pathlib import Path

if __name__ == "__main__":
    sys.path[0] = str(Path(__file__).resolve().parents[1])
    from sweeps.cli.app import main

    main(["run", *sys.argv[1:]])
