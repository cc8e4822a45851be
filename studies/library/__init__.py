"""Texts that ship with the site."""
