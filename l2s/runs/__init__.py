"""Configuration, training, checkpoints and logs."""
