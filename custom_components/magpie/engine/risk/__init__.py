"""Checks that stand between what a decider wants and what is sent."""
