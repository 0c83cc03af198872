"""The pipeline: snapshot, decide, check, execute, book."""
