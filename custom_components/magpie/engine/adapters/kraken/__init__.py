"""Kraken Spot, through python-kraken-sdk."""
