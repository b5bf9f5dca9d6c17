"""Register-level models of sensors.

They are written from the datasheets, and read nothing of a part's file, so that a mistake in one
shows against the other.
"""
