"""A sleeve's turn, and the rows that it leaves."""
