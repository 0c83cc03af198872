"""Turns a config entry into the engine's portfolio."""
