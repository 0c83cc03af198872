"""The portfolio as JSON. Amounts are strings, and what is unknown is None."""
