"""Simulated participants, who use a running site as a browser does."""
