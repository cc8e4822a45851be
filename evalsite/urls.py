from django.contrib import admin
from django.urls import path
from django.views.generic import RedirectView

from studies.health import health
from studies.path import views

urlpatterns = [
    path("", RedirectView.as_view(pattern_name="admin:index")),
    path("admin/", admin.site.urls),
    path("health", health),
    path("s/<slug:slug>/", views.take_part, name="take-part"),
    path("s/<slug:slug>", RedirectView.as_view(pattern_name="take-part", query_string=True)),
    path("s/<slug:slug>/join", views.join, name="join"),
]
