"""Clients for model providers, and the reading of their answers."""
