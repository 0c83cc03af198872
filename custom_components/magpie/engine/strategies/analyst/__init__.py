"""Deciders that forecast each coin's return: `momentum` alone, or a `blend` with a model."""
