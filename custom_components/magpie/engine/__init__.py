"""The trading engine. It never imports Home Assistant, so scripts can run it alone."""
