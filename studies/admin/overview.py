"""A study's first page: where it stands, what stops it from opening, and the switches that move it on."""

from django.http import HttpRequest, HttpResponse

from studies.admin.pages import render_page, study_page
from studies.models import Study


@study_page("overview", "", tab="Overview", order=0)
def overview(request: HttpRequest, study: Study) -> HttpResponse:
    return render_page(request, study, "console/study.html")


@study_page("design", tab="Design", order=10)
def design(request: HttpRequest, study: Study) -> HttpResponse:
    return render_page(request, study, "console/study.html")
