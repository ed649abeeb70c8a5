"""The `automl-gym` command."""

from .entry import main

__all__ = ["main"]
