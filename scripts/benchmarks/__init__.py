"""The measures behind `scripts/bench`, one to a module."""
