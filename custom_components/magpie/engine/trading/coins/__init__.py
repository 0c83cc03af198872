"""Which coins may be bought, and which must be sold."""
