"""Keeps a live portfolio's books true to the account that holds its money."""
