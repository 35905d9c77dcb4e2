"""Policies that any task can use, and the objectives that train them."""
