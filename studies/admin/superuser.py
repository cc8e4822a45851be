"""What only a superuser may see or change: endpoints and researchers' accounts."""

from typing import Any
from urllib.parse import urlsplit

from django import forms
from django.contrib import admin
from django.contrib.auth.admin import UserAdmin
from django.contrib.auth.models import Group, User
from django.http import HttpRequest
from unfold import widgets
from unfold.admin import ModelAdmin
from unfold.forms import AdminPasswordChangeForm, UserChangeForm, UserCreationForm

from studies.admin.forms import NamedValuesField
from studies.models import Conversation, Endpoint, Notice, Study


class SuperuserAdmin(ModelAdmin):
    actions: Any = None

    def has_view_permission(self, request: HttpRequest, obj: Any = None) -> bool:
        return request.user.is_superuser

    has_module_permission = has_add_permission = has_view_permission
    has_change_permission = has_delete_permission = has_view_permission


def _studies_using(endpoint: Endpoint) -> Any:
    return Study.objects.filter(conditions__endpoint=endpoint.pk, versions__number=0).distinct()


class EndpointForm(forms.ModelForm):
    key = forms.CharField(
        required=False,
        max_length=500,
        widget=widgets.UnfoldAdminPasswordWidget({"autocomplete": "new-password"}),
        help_text="Sent as a bearer token, and never shown again. Leave empty to keep the stored key.",
    )
    forget_key = forms.BooleanField(
        label="Forget the stored key", required=False, widget=widgets.UnfoldBooleanSwitchWidget
    )
    extra_body = NamedValuesField(
        label="Extra request fields",
        required=False,
        widget=widgets.UnfoldAdminTextareaWidget({"rows": 2}),
        help_text="Added to every request. One a line, such as reasoning_effort: none",
    )

    def clean(self) -> dict[str, Any]:
        data, stored = self.cleaned_data, self.instance
        if stored.key and not data.get("key") and not data.get("forget_key"):
            data["key"] = stored.key
            if "url" in data and urlsplit(data["url"])[:2] != urlsplit(stored.url)[:2]:
                self.add_error(
                    "key", "The stored key is not sent to another server. Enter the key for this one."
                )
        if stored.pk:
            self._protect_running_studies()
        return super().clean() or data

    def _protect_running_studies(self) -> None:
        def changed(name: str) -> bool:
            return name in self.cleaned_data and self.cleaned_data[name] != getattr(self.instance, name)

        if changed("name") and _studies_using(self.instance).exists():
            self.add_error("name", "A frozen design refers to the endpoint by this name.")
        held = Conversation.objects.filter(condition__endpoint=self.instance, simulated=False)
        for name in filter(changed, ["fold_system", "extra_body"]):
            if held.exclude(state=Conversation.State.ABANDONED).exists():
                self.add_error(name, "This would change a bot that has been rated. Add another endpoint.")


@admin.register(Endpoint)
class EndpointAdmin(SuperuserAdmin):
    form = EndpointForm
    list_display = ["name", "url", "has_key"]
    fieldsets = [
        (None, {"fields": ["name", "url", "key", "forget_key"]}),
        (
            "How to ask it",
            {"fields": ["cap_field", "fold_system", "applies_controls", "extra_body", "timeout_seconds"]},
        ),
    ]
    add_fieldsets = [(None, {"fields": ["name", "url", "key"]}), fieldsets[1]]

    @admin.display(boolean=True, description="Has a key")
    def has_key(self, endpoint: Endpoint) -> bool:
        return bool(endpoint.key)

    def save_model(self, request: HttpRequest, obj: Endpoint, form: Any, change: bool) -> None:
        super().save_model(request, obj, form, change)
        if change and "url" in form.changed_data:
            text = f"{request.user} gave the endpoint “{obj}” another address."
            Notice.objects.bulk_create(Notice(study=study, text=text) for study in _studies_using(obj))


admin.site.unregister([User, Group])


@admin.register(User)
class ResearcherAdmin(SuperuserAdmin, UserAdmin):
    form, add_form, change_password_form = UserChangeForm, UserCreationForm, AdminPasswordChangeForm
    list_display = ["username", "email", "is_superuser", "is_active", "last_login"]
    list_filter = []
    fieldsets = [(None, {"fields": ["username", "password", "email", "is_active", "is_superuser"]})]
    add_fieldsets = [(None, {"fields": ["username", "password1", "password2"]})]

    def save_model(self, request: HttpRequest, obj: User, form: Any, change: bool) -> None:
        obj.is_staff = True  # participants have no accounts, so every account is a researcher's
        super().save_model(request, obj, form, change)
