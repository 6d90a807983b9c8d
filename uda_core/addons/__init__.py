"""Parts that any method can switch on. Each has its own settings, state and loss.

`base.py` has the interface, and `registry.py` lists them.
"""
