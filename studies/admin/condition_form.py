"""The form for a condition. Its decoding fields are built from the decoder's own description of them."""

from typing import Any

from django import forms
from django.core.exceptions import NON_FIELD_ERRORS

from bots.controls import Controls
from bots.presets import PRESETS
from studies.admin.editing import DesignForm
from studies.admin.forms import NamedValuesField
from studies.models import Condition

_PREFIX = "control_"
_INHERIT = [("", "As in the preset")]


class WeightField(forms.FloatField):
    widget = forms.TextInput

    def to_python(self, value: Any) -> Any:
        value = str(value if value is not None else "").strip().lower().replace("−", "-")
        return "-inf" if value in ("-inf", "-infinity", "-∞") else super().to_python(value)

    def validate(self, value: Any) -> None:
        if value != "-inf":
            super().validate(value)


def _control_field(schema: dict[str, Any]) -> forms.Field:
    options = {"label": schema["title"], "help_text": schema["description"], "required": False}
    kind = schema.get("anyOf", [schema])[0]["type"]
    if "enum" in schema:
        return forms.ChoiceField(
            choices=_INHERIT + [(name, name.capitalize()) for name in schema["enum"]], **options
        )
    if kind == "boolean":
        choices = [*_INHERIT, ("True", "Yes"), ("False", "No")]
        return forms.TypedChoiceField(choices=choices, coerce="True".__eq__, **options)
    return {"integer": forms.IntegerField, "number": WeightField, "object": NamedValuesField}[kind](**options)


_CONTROLS = {_PREFIX + name: schema for name, schema in Controls.model_json_schema()["properties"].items()}


class ConditionForm(DesignForm):
    preset = forms.ChoiceField(
        choices=[("", "None"), *((name, preset.title) for name, preset in PRESETS.items())],
        required=False,
        help_text="One of the paper's decoding configurations. Those named CT need a model trained for them.",
    )
    sections = {
        "The bot": ["endpoint", "model", "prompt", "temperature", "max_tokens", "preset"],
        "Decoding controls": list(_CONTROLS),
        "In the results": ["degraded", "family", "level"],
    }
    folded = "Decoding controls"

    class Meta:
        model = Condition
        exclude = ["study", "paused", "controls"]

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        self.fields["endpoint"].empty_label = "This site's own model server"  # type: ignore[attr-defined]
        self.fields["endpoint"].help_text = "Where the model runs. A superuser adds endpoints."
        for name, schema in _CONTROLS.items():
            self.fields[name] = _control_field(schema)
            self.initial[name] = self.instance.controls.get(name.removeprefix(_PREFIX))
        self.controls_locked = False
        if self.instance.controls or self.is_bound:
            self.folded = ""

    def lock(self, field: str) -> None:
        self.controls_locked |= field == "controls"
        for name in _CONTROLS if field == "controls" else [field]:
            super().lock(name)

    def clean(self) -> dict[str, Any]:
        data = super().clean()
        if not self.controls_locked:
            given = {name: data[name] for name in _CONTROLS if data.get(name) not in (None, "", {})}
            data["controls"] = {name.removeprefix(_PREFIX): value for name, value in given.items()}
            self.instance.controls = data["controls"]
        return data

    def add_error(self, field: str | None, error: Any) -> None:
        if "controls" in getattr(error, "error_dict", ()):  # which is no field of this form
            error.error_dict[NON_FIELD_ERRORS] = error.error_dict.pop("controls")
        super().add_error(field, error)
