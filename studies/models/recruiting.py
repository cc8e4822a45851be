"""Recruitments and the ledger."""
