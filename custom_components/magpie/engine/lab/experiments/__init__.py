"""Experiments, and reports on one of them or on a period."""
