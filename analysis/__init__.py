"""Tables of ratings and votes in; tables and figures out.

Each name is imported on first use, so importing this package costs nothing.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from analysis.calibration import Calibration as Calibration
    from analysis.calibration import calibrate as calibrate
    from analysis.comparison import Comparison as Comparison
    from analysis.comparison import compare as compare
    from analysis.errors import InputError as InputError
    from analysis.planning import Plan as Plan
    from analysis.planning import plan as plan
    from analysis.reading.ratings import read_ratings as read_ratings
    from analysis.reading.votes import read_votes as read_votes
    from analysis.report.folder import write_report as write_report
    from analysis.settings import Question as Question
    from analysis.settings import Scale as Scale
    from analysis.settings import Settings as Settings
    from analysis.settings import System as System

_MODULES = {
    "Calibration": "calibration",
    "calibrate": "calibration",
    "Comparison": "comparison",
    "compare": "comparison",
    "Plan": "planning",
    "plan": "planning",
    "read_votes": "reading.votes",
    "write_report": "report.folder",
    "InputError": "errors",
    "read_ratings": "reading.ratings",
    "Question": "settings",
    "Scale": "settings",
    "Settings": "settings",
    "System": "settings",
}
__all__ = list(_MODULES)


def __getattr__(name: str) -> Any:
    if name not in _MODULES:
        raise AttributeError(f"module 'analysis' has no attribute {name!r}")
    return getattr(import_module(f"analysis.{_MODULES[name]}"), name)
