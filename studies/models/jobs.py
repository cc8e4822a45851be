"""Fits and exports that run in the background."""
