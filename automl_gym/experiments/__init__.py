"""The commands as functions: each takes its command's options as keywords and returns its result."""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
