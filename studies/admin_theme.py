"""The admin's look and navigation. The settings import this, so it imports no model."""

UNFOLD = {
    "SITE_TITLE": "evalsite",
    "SITE_HEADER": "evalsite",
    "SITE_SYMBOL": "forum",
    "SITE_URL": None,
    "STYLES": ["/static/console/console.css"],
    "SCRIPTS": ["/static/console/console.js"],
}
