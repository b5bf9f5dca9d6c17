"""Splits, cross-validation, the replay of held-out data, and its metrics."""
