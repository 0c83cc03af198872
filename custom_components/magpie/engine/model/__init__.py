"""Values, events and ports. Everything imports this package, and it imports nothing of ours."""
