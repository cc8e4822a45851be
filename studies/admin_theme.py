"""The admin's look and navigation. The settings import this, so it imports no model."""

UNFOLD = {"SITE_TITLE": "evalsite", "SITE_HEADER": "evalsite", "SITE_URL": None}
