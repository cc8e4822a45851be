"""The researcher's console."""
