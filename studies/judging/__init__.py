"""Comparison and annotation studies: judging conversations that others held."""
