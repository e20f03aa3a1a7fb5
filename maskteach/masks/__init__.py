"""Mask layout for an action space, and the mask forms that users write."""
