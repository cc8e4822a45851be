"""A researcher at the console, through Django's test client."""

from django import forms
from django.test import Client

from studies.admin.pages import page_url


class Console:
    def __init__(self, user, study):
        self.user, self.study, self.client = user, study, Client()
        self.client.force_login(user, "django.contrib.auth.backends.ModelBackend")

    def get(self, page, *arguments, **query):
        return self.client.get(page_url(self.study, page, *arguments), query, follow=True)

    def post(self, page, *arguments, **data):
        return self.client.post(page_url(self.study, page, *arguments), data, follow=True)

    def edit(self, page, *arguments, **changes):
        """Open a form and send it back as a browser would, with these changes."""
        shown = {
            field.name: field.value() if isinstance(field.field, forms.BooleanField) else _sent(field.value())
            for field in self.get(page, *arguments).context["form"]
            if not field.field.disabled
        }
        return self.post(page, *arguments, **shown | changes)


def _sent(value):
    return "" if value is None else str(value).replace("\n", "\r\n")
