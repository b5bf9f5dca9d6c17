"""From data and searches to tested operating points: choose on validation, then test."""
