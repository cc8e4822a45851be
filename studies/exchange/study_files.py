"""A design as readable YAML."""

import json
import re
from pathlib import Path
from typing import Any

import yaml

from studies import library
from studies.errors import Refusal
from studies.exchange.values import Unquoted

MAX_BYTES = 5 * 1024 * 1024
MAX_VALUES = 500_000  # aliases can make a small file stand for a vast one
EXAMPLES = {path.stem: path for path in sorted((Path(library.__file__).parent / "examples").glob("*.yaml"))}
_NUMBER = re.compile(r"-?(0|[1-9]\d{0,17})(\.\d+)?(e[+-]\d\d?)?")


class _Dumper(yaml.SafeDumper):
    def represent_str(self, text: str) -> yaml.ScalarNode:
        # Only double quotes keep the characters that YAML takes for line breaks.
        style = '"' if set(text) & set("\x85\u2028\u2029") else "|" if "\n" in text else None
        return self.represent_scalar("tag:yaml.org,2002:str", text, style)

    def ignore_aliases(self, data: Any) -> bool:
        return True


class _Loader(yaml.SafeLoader):
    def construct_unquoted(self, node: Any) -> Unquoted:
        text = Unquoted(node.value)
        if node.tag.endswith("bool"):
            text.value = text.lower() in ("true", "yes", "on")
        elif _NUMBER.fullmatch(text):
            text.value = json.loads(text)
        else:  # YAML 1.1 would read 010 as 8 and 1:30 as 90, and JSON has no infinity
            text.value = text.replace(".inf", "inf")
        return text

    def compose_mapping_node(self, anchor: Any) -> yaml.MappingNode:
        node, seen = super().compose_mapping_node(anchor), set()
        for key, _ in node.value:
            if isinstance(key.value, str):
                if key.value in seen:
                    raise Refusal(f"line {key.start_mark.line + 1}: “{key.value}” is given twice.")
                seen.add(key.value)
        return node


_Dumper.add_representer(str, _Dumper.represent_str)
for _tag in ("bool", "int", "float", "timestamp"):
    _Loader.add_constructor(f"tag:yaml.org,2002:{_tag}", _Loader.construct_unquoted)


def to_yaml(data: dict[str, Any]) -> str:
    return yaml.dump(data, Dumper=_Dumper, sort_keys=False, allow_unicode=True, width=100)


def from_yaml(text: str | bytes) -> dict[str, Any]:
    if len(text) > MAX_BYTES:
        raise Refusal(f"A study file has at most {MAX_BYTES // 2**20} MB.")
    try:
        loader = _Loader(text)
        root = loader.get_single_node()
        _limit_size(root)
        data = root and loader.construct_document(root)
    except yaml.MarkedYAMLError as error:
        line = f"line {error.problem_mark.line + 1}: " if error.problem_mark else ""
        raise Refusal(f"{line}this is not valid YAML ({error.problem}).") from None
    except (yaml.YAMLError, RecursionError):
        raise Refusal("This is not YAML text in UTF-8.") from None
    if not isinstance(data, dict):
        raise Refusal("A study file holds “name: value” lines, starting with “format: 1”.")
    return data


def _limit_size(root: yaml.Node | None) -> None:
    waiting, count = [root], 0
    while waiting:
        if isinstance(node := waiting.pop(), yaml.CollectionNode):
            count += len(node.value)
            waiting += [item[1] if isinstance(item, tuple) else item for item in node.value]
        if count > MAX_VALUES:
            raise Refusal(f"A study file has at most {MAX_VALUES:,} values.")
