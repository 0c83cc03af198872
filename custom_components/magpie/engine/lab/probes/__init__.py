"""Fixed, invented situations that are put to a strategy before it is trusted."""
