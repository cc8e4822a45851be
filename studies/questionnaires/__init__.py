"""Asking questions and recording the answers."""
