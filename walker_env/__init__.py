"""Gymnasium's bipedal walker with binned actions, a fast step and families of tasks.

Importing this package registers two ids. Box2D is loaded only when one of them is made.

    >>> import gymnasium as gym, walker_env
    >>> gym.make(walker_env.WALKER_ID).action_space
    MultiDiscrete([ 3 21 21 21 21])
"""

import warnings

import gymnasium as gym

__all__ = ["STOCK_WALKER_ID", "WALKER_ID"]

WALKER_ID = "maskteach/Walker-v0"
STOCK_WALKER_ID = "maskteach/StockWalker-v0"

# Box2D's bindings warn as they load and again as Python exits. As errors, either crashes the interpreter.
warnings.filterwarnings("ignore", message="builtin type", category=DeprecationWarning)

# Both envs keep their own time limit and check their own input, so `gym.make` need add no wrapper.
gym.register(
    WALKER_ID, "walker_env.walker:Walker", reward_threshold=300, order_enforce=False, disable_env_checker=True
)
gym.register(
    STOCK_WALKER_ID,
    "walker_env.stock:StockWalker",
    reward_threshold=300,
    order_enforce=False,
    disable_env_checker=True,
)
