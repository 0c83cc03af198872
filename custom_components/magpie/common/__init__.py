"""Helpers that the whole shell shares."""
