"""Backtests: the real portfolio, on a manual clock and a tape of candles.

They import numpy and write files, so they belong in a thread with an event loop of its own.
"""
