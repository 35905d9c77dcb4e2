"""Job-shop scheduling."""

from l2s.tasks.job_shop.gantt import gantt_chart
from l2s.tasks.job_shop.instance import Instance
from l2s.tasks.job_shop.task import JobShop, dispatch

__all__ = ["Instance", "JobShop", "dispatch", "gantt_chart"]
