"""Classifiers that fit training rows, and lower themselves to stages of the integer model."""
