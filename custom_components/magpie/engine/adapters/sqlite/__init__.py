"""Journals: the SQLite file of a portfolio, and a batch for replays."""
