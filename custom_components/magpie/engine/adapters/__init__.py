"""What connects the engine's ports to the outside: venues, model providers and SQLite."""
