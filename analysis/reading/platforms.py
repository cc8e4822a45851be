"""What MTurk batch files and Qualtrics exports add around the answers."""

import re

import pandas as pd

from analysis.reading.files import plain_name

QUALTRICS_RECORD = re.compile(
    r"startdate|enddate|status|ipaddress|progress|finished|recordeddate|recipient.*|external.*reference"
    r"|location.*|distributionchannel|userlanguage|responseset|name|emailaddress|qrecaptcha.*|qrelevant.*"
    r"|q\d+(firstclick|lastclick|pagesubmit|clickcount)"
)
QUALTRICS_PREVIEW = ["1", "2", "Survey Preview", "Survey Test"]


def unwrap(table: pd.DataFrame) -> tuple[pd.DataFrame, set[str], list[str]]:
    """The rows that are responses, the columns that are not answers, and notes for the report."""
    column = {plain_name(name): name for name in table.columns}
    notes = []
    if {"hitid", "assignmentid", "workerid"} <= column.keys():
        if "assignmentstatus" in column and (n := (table[column["assignmentstatus"]] == "Rejected").sum()):
            notes.append(f"Assignments rejected on MTurk are kept ({n}); exclude their raters to drop them.")
        return table, {name for name in table if not name.lower().startswith("answer")}, notes
    if {"responseid", "startdate"} <= column.keys():
        dated = table[column["startdate"]].str.contains(r"^\d")
        table = table[dated | (pd.RangeIndex(len(table)) >= 2)]  # up to two more header rows
        if "status" in column and (preview := table[column["status"]].isin(QUALTRICS_PREVIEW)).any():
            notes.append(f"Qualtrics previews and tests are left out ({preview.sum()}).")
            table = table[~preview]
        return table, {name for plain, name in column.items() if QUALTRICS_RECORD.fullmatch(plain)}, notes
    return table, set(), notes
