"""Each module ties one part of the engine to a running entry."""
