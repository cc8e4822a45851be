"""The forms for a study's texts, settings, questions, personas and scenarios."""

from io import TextIOWrapper
from typing import Any

from django import forms
from django.conf import settings
from django.core.files.uploadedfile import UploadedFile

from bots import convai2
from studies.admin.editing import DesignForm
from studies.errors import Refusal
from studies.exchange.study_files import from_yaml, to_yaml
from studies.exchange.values import plain
from studies.library import personas
from studies.models import Persona, Question, Scenario, Study

TEXTS = ["title", "contact", "consent", "instructions", "debrief"]
_NOT_SETTINGS = [*TEXTS, "kind", "members", "admission_cap"]
_CHAT_SECTIONS = {
    "The conversation": "turns min_words max_words opener use_personas refuse_copying message_seconds",
    "Keeping the partner secret": "normalise trim_replies pause_seconds typing_speed lobby_seconds",
    "Pairing people": "pairing_seconds unpaired",
}


class NamedValuesField(forms.CharField):
    """A mapping, edited as one `name: value` a line."""

    widget = forms.Textarea

    def prepare_value(self, value: Any) -> Any:
        return (to_yaml(value) if value else "") if isinstance(value, dict) else value

    def to_python(self, value: Any) -> Any:
        if isinstance(value, dict) or not (value or "").strip():
            return value if isinstance(value, dict) else {}
        try:
            return plain(from_yaml(value))
        except Refusal as refusal:
            raise forms.ValidationError("Write one “name: value” a line, each name once.") from refusal


class TextsForm(DesignForm):
    class Meta:
        model = Study
        fields = TEXTS


class SettingsForm(DesignForm):
    class Meta:
        model = Study
        exclude = _NOT_SETTINGS

    field_order = [
        "target",
        "per_participant",
        "instructions_seconds",
        "questionnaire_seconds",
        "block_paste",
    ]

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        self.sections = {heading: names.split() for heading, names in _CHAT_SECTIONS.items()}
        if self.instance.kind != Study.Kind.CHAT:
            for name in ["target", *" ".join(_CHAT_SECTIONS.values()).split()]:
                del self.fields[name]
            self.sections = {}
            self.fields["per_participant"].label = "Tasks per participant"
            self.fields["per_participant"].help_text = "Each judge is handed this many, if there are enough."


class QuestionForm(DesignForm):
    class Meta:
        model = Question
        exclude = ["study"]

    field_order = ["text", "kind", "options", "key", "title", "questionnaire", "order", "required"]
    sections = {"Scores": ["low", "high", "best", "correct"], "As a follow-up": ["follows", "follows_when"]}

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        if self.instance.study.kind != Study.Kind.COMPARISON:
            kinds = [
                (kind, label) for kind, label in Question.Kind.choices if not Question(kind=kind).compares
            ]
            self.fields["kind"].choices = kinds  # type: ignore[attr-defined]


class PersonaForm(DesignForm):
    class Meta:
        model = Persona
        exclude = ["study"]


class ScenarioForm(DesignForm):
    class Meta:
        model = Scenario
        exclude = ["study"]


class PersonaFileForm(forms.Form):
    file = forms.FileField(label="ConvAI2 file")

    def clean_file(self) -> list[list[str]]:
        upload: UploadedFile = self.cleaned_data["file"]
        if (upload.size or 0) > settings.MAX_UPLOAD_BYTES:
            raise forms.ValidationError(f"{upload.name} is over {settings.MAX_UPLOAD_BYTES >> 20} MB.")
        try:
            found = personas.in_dialogues(convai2.parse(TextIOWrapper(upload, "utf-8-sig"), str(upload.name)))
        except UnicodeDecodeError as error:
            raise forms.ValidationError(f"{upload.name} is not UTF-8 text. Save it as UTF-8.") from error
        except convai2.DataError as error:
            raise forms.ValidationError(str(error)) from error
        if not found:
            raise forms.ValidationError(f"{upload.name} has no line such as “1 your persona: I like tea.”")
        field = PersonaForm.base_fields["text"]
        for lines in found:
            try:
                field.clean("\n".join(lines))
            except forms.ValidationError as error:
                raise forms.ValidationError(f"The persona “{lines[0][:40]}…”: {error.messages[0]}") from error
        return found
