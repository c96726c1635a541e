"""Who spoke when in two-person phone calls, with each voice linked across all of them.

Each command is a function of the same name. The names are listed in `__init__.pyi`, and each is imported on first
use, which keeps start-up quick.
"""

import lazy_loader

__version__ = "0.1.0"

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
__all__ = [name for name in __all__ if name != "open"]  # `import *` must not replace the built-in one
