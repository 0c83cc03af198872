"""What is checked between slots, with no decider."""
