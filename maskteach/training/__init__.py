"""Training a run: the trainer, its learner and its validation."""
