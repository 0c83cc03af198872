"""Candles, indicators and context feeds, gathered into snapshots."""
