"""Figures: one panel each, so that a page can lay them out and a paper can pick from them."""
