"""What a portfolio and its traders keep in memory, and the door to the journal."""
