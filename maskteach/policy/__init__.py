"""The mask-centred distribution and its SB3 policy."""
