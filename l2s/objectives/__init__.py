"""Objectives: from a state's scores and regrets to a number to minimise."""

from l2s.objectives.entropy import SoftExpectedRegret
from l2s.objectives.standard import ExpectedRegret, Kl, Likelihood, Regression

__all__ = ["ExpectedRegret", "Kl", "Likelihood", "Regression", "SoftExpectedRegret"]
