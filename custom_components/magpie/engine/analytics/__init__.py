"""Says how well each trader did, whether that was luck, and what it should learn."""
