"""What a researcher fills in to recruit and to pay. Amounts are typed in pounds or dollars."""

from decimal import Decimal
from typing import Any

from django import forms
from django.db.models import QuerySet

from studies.models import Study
from studies.models.recruiting import LedgerEntry, Recruitment
from studies.recruiting import money
from studies.recruiting.prolific import least_minutes_allowed
from studies.recruiting.services import recruiter_for

Service, Kind = Recruitment.Service, LedgerEntry.Kind

_PAY = ["currency", "reward", "minutes", "allowed_minutes"]
_RECORD = ["min_approval_rate", "min_approved"]
FIELDS: dict[str, list[str]] = {
    Service.PROLIFIC: ["project", "description", *_PAY, *_RECORD, "screeners", "shut_out"],
    Service.MTURK: [
        "sandbox",
        "description",
        *_PAY[1:],
        "days",
        *_RECORD,
        "countries",
        "masters",
        "shut_out",
    ],
    Service.LINK: ["id_parameter", "finish_url", "exit_url", *_PAY, "shut_out"],
}


class MoneyField(forms.DecimalField):
    def __init__(self, **options: Any) -> None:
        super().__init__(min_value=Decimal(0), max_value=Decimal(10_000), decimal_places=2, **options)

    def clean(self, value: Any) -> int:
        return money.minor(super().clean(value) or "0")


class RecruitmentForm(forms.ModelForm):
    reward = MoneyField(help_text="For finishing the study, such as 2.50.")

    class Meta:
        model = Recruitment
        fields = list(dict.fromkeys(name for names in FIELDS.values() for name in names))
        widgets = {"shut_out": forms.CheckboxSelectMultiple}

    def __init__(self, data: Any, instance: Recruitment, studies: QuerySet[Study]) -> None:
        super().__init__(data, instance=instance, initial={"reward": money.decimal(instance.reward)})
        self.fields = {name: self.fields[name] for name in FIELDS[instance.service]}
        for name in {"project", "description"} & set(self.fields):
            self.fields[name].required = True
        # A study that a fellow member ticked stays ticked, though this researcher cannot open it.
        ticked = [study.pk for study in self.initial["shut_out"]]
        others = Study.objects.filter(pk__in=[*studies.values_list("pk", flat=True), *ticked])
        self.fields["shut_out"].queryset = others = others.exclude(pk=instance.study_id)  # type: ignore[attr-defined]
        if not others:
            del self.fields["shut_out"]

    def clean(self) -> dict[str, Any]:
        given, recruiter = self.cleaned_data, recruiter_for(self.instance)
        if self.errors:
            return given
        minutes, currency = given["minutes"], given.get("currency", "USD")
        prolific = self.instance.service == Service.PROLIFIC
        if given["allowed_minutes"] < (least := least_minutes_allowed(minutes) if prolific else minutes):
            self.add_error("allowed_minutes", f"Allow at least {least} minutes.")
        if prolific and currency not in recruiter.least_hourly:
            self.add_error("currency", "Prolific pays in GBP or USD.")
        least = max(money.share(recruiter.least_hourly.get(currency, 0), minutes, 60), recruiter.remote)
        if given["reward"] < least:
            self.add_error("reward", f"The least allowed for this time is {money.show(least, currency)}.")
        if given.get("id_parameter") in ("via", "rehearsal"):
            self.add_error("id_parameter", "The site uses this name itself. Choose another.")
        if given.get("id_parameter") == "":
            if given.get("shut_out"):
                self.add_error("id_parameter", "Shutting people out needs their ids.")
            elif "{id}" in given["finish_url"] + given["exit_url"]:
                self.add_error("id_parameter", "An address has {id} in it, so the link must carry one.")
        return given


class PlacesForm(forms.Form):
    places = forms.IntegerField(min_value=1, max_value=10_000)


class DecisionForm(forms.Form):
    kind = forms.ChoiceField(
        label="Decision",
        choices=[
            (Kind.BONUS, "Add a bonus"),
            (Kind.REWARD, "Approve"),
            (Kind.RETURN, "Ask for a return"),
            (Kind.REJECTION, "Reject"),
        ],
        help_text="A rejection harms a worker's record. Flags alone are no ground for one.",
    )
    amount = MoneyField(required=False, help_text="Of a bonus, for each person.")
    reason = forms.CharField(
        required=False,
        max_length=900,
        widget=forms.Textarea,
        help_text="The worker reads it, unless it is for a Prolific bonus. An approval needs none.",
    )
    finishers = forms.BooleanField(
        label="All who finished", required=False, help_text="In place of those ticked, as for a top-up."
    )

    def clean(self) -> dict[str, Any]:
        given = self.cleaned_data
        if not self.errors and given["kind"] == Kind.BONUS and not given["amount"]:
            self.add_error("amount", "A bonus needs an amount.")
        if not self.errors and given["kind"] != Kind.REWARD and not given["reason"]:
            self.add_error("reason", "Give a reason.")
        return given
