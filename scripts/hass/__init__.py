"""Boots a real Home Assistant on loopback and drives it, for the demo, tests and benchmarks."""
