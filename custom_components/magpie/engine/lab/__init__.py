"""Trying things out: backtests, probes and experiments."""
