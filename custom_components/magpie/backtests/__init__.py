"""Backtests inside Home Assistant. The heavy modules are imported only when one is asked for."""
