"""Timeline summarization: select or skip each sentence of a stream of news."""

from l2s.tasks.timeline.task import Timeline

__all__ = ["Timeline"]
