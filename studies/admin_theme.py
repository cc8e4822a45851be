"""The admin's look and navigation. The settings import this, so it imports no model."""

from typing import Any

from django.urls import reverse_lazy


def _link(title: str, icon: str, name: str, prefixes: tuple[str, ...] = (), superusers: bool = False) -> Any:
    link = reverse_lazy(f"admin:{name}")
    return {
        "title": title,
        "icon": icon,
        "link": link,
        "permission": lambda request: request.user.is_superuser or not superusers,
        "active": lambda request: request.path == link or request.path.startswith(prefixes),
    }


_INDIGO = "eef2ff e0e7ff c7d2fe a5b4fc 818cf8 6366f1 4f46e5 4338ca 3730a3 312e81 1e1b4b"
_LINKS = [
    _link("Studies", "science", "index", ("/admin/study/",)),
    _link("New study", "add_circle", "new-study"),
    _link("Endpoints", "cable", "studies_endpoint_changelist", ("/admin/studies/endpoint/",), True),
    _link("Researchers", "group", "auth_user_changelist", ("/admin/auth/",), True),
]

UNFOLD = {
    "SITE_TITLE": "evalsite",
    "SITE_HEADER": "evalsite",
    "SITE_SYMBOL": "forum",
    "SITE_URL": None,
    "SITE_FAVICONS": [{"rel": "icon", "href": "data:,"}],
    "STYLES": ["/static/console/console.css"],
    "SCRIPTS": ["/static/console/console.js"],
    "COLORS": {
        "primary": {
            str(weight): f"#{colour}"
            for weight, colour in zip([50, *range(100, 1000, 100), 950], _INDIGO.split(), strict=True)
        }
    },
    "SIDEBAR": {"navigation": [{"items": _LINKS}]},
    "DASHBOARD_CALLBACK": "studies.admin.home.list_studies",
}
