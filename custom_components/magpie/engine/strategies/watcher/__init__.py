"""The watcher: a model that reads a market minute by minute."""
