"""Run configs and folders, training and evaluation."""
