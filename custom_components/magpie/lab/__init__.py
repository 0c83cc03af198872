"""Backtests and experiments in Home Assistant. Heavy modules load only when asked for."""
