"""The teacher's step, as pure functions from named nodes to named nodes. Training runs them, and an export writes them out."""
