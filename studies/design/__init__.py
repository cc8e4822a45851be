"""Checking, launching and amending a study."""
