"""Collecting cost-sensitive examples, the training loop, checkpoints and logs."""
