"""Reads candle files as exchanges, data sites and spreadsheets save them.

It imports pandas and opens files, so both belong off the event loop.
"""
