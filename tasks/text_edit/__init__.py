"""Text editing as an imitation game (Shi et al. 2022)."""

from l2s.tasks.text_edit.task import TextEdit

__all__ = ["TextEdit"]
