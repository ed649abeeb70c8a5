"""Named, versioned configurations of the envs, with their data and reference scores."""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
