"""Sequence tagging, from left to right."""

from l2s.tasks.tagging.task import Tagging

__all__ = ["Tagging"]
