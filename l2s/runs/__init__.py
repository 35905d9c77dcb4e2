"""Whole runs: train, resume, load and predict."""
