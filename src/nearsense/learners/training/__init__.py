"""Gradient descent on a simulated front end and the classifier behind it, together."""
