"""Policies that any task can use."""
