"""Dependency parsing with the arc-hybrid transition system."""

from l2s.tasks.parsing.task import Parsing

__all__ = ["Parsing"]
