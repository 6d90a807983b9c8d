"""From a domain's rows to a network's inputs.

`base.py` has the interface. Each kind of input implements it in one file, and is listed in `kinds.py`.
"""
