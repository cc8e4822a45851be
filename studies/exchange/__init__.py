"""Studies and their data, in and out of files."""
