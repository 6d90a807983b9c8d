"""Markdown in which the names that users chose stay text."""

import re


def markdown_text(text: str) -> str:
    # An underscore within a word is no markup, and arms' names are full of them.
    return re.sub(r"[\\`*<>|~&$#]|\](?=[(\[:])|(?<![^\W_])_|_(?![^\W_])", r"\\\g<0>", " ".join(text.split()))
