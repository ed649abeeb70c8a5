"""What every long job needs: a folder that survives crashes, safe storage, progress, devices and workers."""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
