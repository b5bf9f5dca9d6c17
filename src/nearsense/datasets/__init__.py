"""The public sets that can be asked for by name."""
