"""The design of a comparison or annotation study, and the action that makes one from a chat study."""

from typing import Any

from django import forms
from django.contrib import messages
from django.db.models import Count, Q
from django.http import HttpRequest, HttpResponse

from studies.admin.access import studies_of
from studies.admin.editing import DesignForm, edit
from studies.admin.pages import go_to, render_page, study_page
from studies.judging import checks, planning, replies, setup, tasks
from studies.judging.pool import Pairing, Pool, finished
from studies.models import Condition, Outcome, Study
from studies.models.judging import Continuation, JudgingDesign
from studies.questionnaires.presets import PRESETS
from studies.results import jobs

JUDGED = (Study.Kind.COMPARISON, Study.Kind.ANNOTATION)
_ONE_SYSTEM = ["baseline", "gold_better", "gold_worse"]


def _choices(names: Any, blank: str = "") -> list[tuple[str, str]]:
    return [("", blank)] * bool(blank) + [(name, name) for name in sorted(set(names) - {""})]


class JudgingForm(DesignForm):
    systems = forms.MultipleChoiceField(
        required=False,
        widget=forms.CheckboxSelectMultiple,
        help_text="Tick none to judge all. A new source's systems are listed once you have saved.",
    )
    user: Any

    class Meta:
        model = JudgingDesign
        fields = [field.name for field in JudgingDesign._meta.fields[2:] if field.editable]

    def __init__(self, data: Any, instance: JudgingDesign) -> None:
        super().__init__(data, instance=instance)
        study, fields = instance.study, self.fields
        self.sections = {
            "Conversations": ["source", "systems"],
            "Pairs": ["pairing", "baseline", "pairs", "cut_after", "match_scenario"],
            "Amount": ["votes", "overlap", "judges"],
            "Gold pairs": ["gold_better", "gold_worse", "gold_per_judge", "gold_mistakes"],
        }
        mine = Q(pk__in=studies_of(self.user).values("pk")) | Q(pk=instance.source_id)
        source: Any = fields["source"]
        source.queryset = Study.objects.filter(mine).exclude(pk=study.pk)
        source.label_from_instance = lambda other: f"{other.title} ({other.slug})"
        source.empty_label = "Only what is imported here"
        known = Condition.objects.filter(study__in=[study.pk, instance.source_id]).values_list(
            "name", flat=True
        )
        names = [*known, *instance.chosen_systems, *(getattr(instance, name) for name in _ONE_SYSTEM)]
        self.initial["systems"] = instance.chosen_systems
        fields["systems"].choices = _choices(names)  # type: ignore[attr-defined]
        for name in _ONE_SYSTEM:
            fields[name].widget = forms.Select(choices=_choices(names, "None"))
        if study.kind == Study.Kind.ANNOTATION:
            for name in self.sections.pop("Pairs") + self.sections.pop("Gold pairs"):
                del fields[name]

    def clean_systems(self) -> str:
        chosen = self.cleaned_data["systems"]
        return (
            self.instance.systems if set(chosen) == set(self.instance.chosen_systems) else "\n".join(chosen)
        )


@study_page("edit-judging", "judging/edit/", under=checks.PAGE, kinds=JUDGED)
def edit_judging(request: HttpRequest, study: Study) -> HttpResponse:
    form_class = type("JudgingForm", (JudgingForm,), {"user": request.user})
    response = edit(request, study, form_class, JudgingDesign.of(study), checks.PAGE)
    if response.status_code == 302:
        planning.refresh(study)
    return response


@study_page(checks.PAGE, tab="Judging", under="design", order=5, kinds=JUDGED)
def judging(request: HttpRequest, study: Study) -> HttpResponse:
    if request.method == "POST":
        replies.discard(study) if "discard" in request.POST else jobs.start(study, replies.FETCH)
        return go_to(study, checks.PAGE)
    design = JudgingDesign.of(study)
    pool, so_far = Pool(design), {row.systems: row for row in tasks.progress(study)}
    context = {
        "design": design,
        "source_is_mine": studies_of(request.user).filter(pk=design.source_id or 0).exists(),
        "systems": sorted((name, len(seats)) for name, seats in pool.speakers.items()),
        "matchups": [
            (matchup, planning.wanted(design, matchup)[0], so_far.get(str(matchup)))
            for matchup in pool.matchups()
        ],
        "imported_gold": study.items.filter(gold=True, imported=True).count(),
        "stopped": study.participants.filter(
            simulated=False, outcome=Outcome.SCREENED_OUT, completed__gt=0
        ).count(),
    }
    if design.pairing == Pairing.CONTINUED:
        fetched = Continuation.objects.filter(condition__study=study)
        context |= {"job": jobs.latest(study, replies.FETCH), "fetched": fetched.count(), "bots": pool.bots}
    return render_page(request, study, "console/judging.html", context)


class JudgeForm(forms.Form):
    preset = forms.ChoiceField(
        label="What judges do",
        choices=[
            (label, [(name, preset.title) for name, preset in PRESETS.items() if kind in preset.kinds])
            for kind, label in zip(JUDGED, ["Compare two at a time", "Label one at a time"], strict=True)
        ],
        help_text="You can change the questions afterwards.",
    )
    systems = forms.MultipleChoiceField(
        required=False,
        widget=forms.CheckboxSelectMultiple,
        help_text="Tick none to judge all. A human left out here makes the gold pairs, with the baseline.",
    )
    baseline = forms.ChoiceField(required=False, help_text="What each system is compared with.")

    def __init__(self, data: Any, study: Study) -> None:
        super().__init__(data)
        names = [
            name for name, _ in finished([study.pk]).values_list("condition__name").annotate(Count("pk"))
        ]
        self.fields["systems"].choices = _choices(names)  # type: ignore[attr-defined]
        self.fields["baseline"].choices = _choices(names, "None: compare all pairs")  # type: ignore[attr-defined]


@study_page("judge", tab="Judging", order=55, kinds=[Study.Kind.CHAT])
def judge(request: HttpRequest, study: Study) -> HttpResponse:
    form = JudgeForm(request.POST if request.method == "POST" else None, study)
    if form.is_valid():
        made = setup.judge_conversations(study, **form.cleaned_data)
        messages.success(request, f"This draft judges the conversations of “{study}”.")
        return go_to(made, checks.PAGE)
    context = {"form": form, "judging_studies": studies_of(request.user).filter(judging__source=study)}
    return render_page(request, study, "console/judge.html", context)
