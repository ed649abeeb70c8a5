"""Patch AutoAugment: each patch of an image is an agent, and a classifier trains on what they choose."""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
