"""Backbones and the small networks that follow them."""
