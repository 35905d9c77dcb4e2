"""Job-shop scheduling."""

from l2s.tasks.job_shop.gantt import gantt_chart
from l2s.tasks.job_shop.instance import Instance
from l2s.tasks.job_shop.task import JobShop

__all__ = ["Instance", "JobShop", "gantt_chart"]
