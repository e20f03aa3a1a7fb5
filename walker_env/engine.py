"""The one place that imports Box2D and Gymnasium's walker, quietly.

`raw` is Box2D's compiled module. Its functions take a proxy's `.this` pointer and skip the Python
properties around them, which cost more than the work that they wrap. Both builds (`Box2D` and
`box2d-py`) give these functions the same names.
"""

import os
import warnings

# Gymnasium's Box2D package loads pygame, whose greeting would land in a program's standard output.
os.environ.setdefault("PYGAME_HIDE_SUPPORT_PROMPT", "1")

with warnings.catch_warnings():
    warnings.filterwarnings("ignore", message="builtin type", category=DeprecationWarning)
    import Box2D as b2
    from Box2D import _Box2D as raw
    from gymnasium.envs.box2d import bipedal_walker as original

__all__ = ["b2", "original", "raw"]
