"""One reader for each file format, and the roles of columns and paths."""
