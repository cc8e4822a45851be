"""What a rater can be flagged for. This imports nothing heavy, so that forms and `--help` can list them."""

from typing import Literal

Flag = Literal["straight_lining", "too_fast", "failed_gold", "failed_control"]
STRAIGHT_LINE_ANSWERS = 10
FLAG_MEANINGS: dict[Flag, str] = {
    "straight_lining": f"gave one and the same answer throughout, {STRAIGHT_LINE_ANSWERS} times or more",
    "too_fast": "answered implausibly fast",
    "failed_gold": "failed gold or attention items",
    "failed_control": "did not rate the deliberately bad system below the rest",
}
