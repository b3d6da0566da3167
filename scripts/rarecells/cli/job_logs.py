"""What a step's log says that the terminal should show. The logs are read, so that a cluster's jobs are heard too."""

import re
from pathlib import Path

ENTRY = r"(?m)^\d\d:\d\d:\d\d \w+(?:, rank \d+)?: "
# A message goes on in lines that begin with a tab. One that is still being written has no end of line.
WARNING = re.compile(ENTRY + r"Warning: (.*(?:\n\t.*)*)\n")
ERROR = re.compile(ENTRY + r"Error: (.*(?:\n\t.*)*)")
PULSE = re.compile(ENTRY + r"(\d+ s and [\d,]+ MB so far\..*)\n")
ROUTINE = re.compile(ENTRY)
LAST_LINES = 6


def text_of(log: Path) -> str:
    try:
        return log.read_text(encoding="utf-8", errors="replace")
    except OSError:
        return ""


def cause_of_failure(text: str) -> str:
    """The step's own error. One that was killed has none, and then the shell or the launcher has the last word."""
    if error := ERROR.search(text):
        return error[1]
    last = [line for line in text.splitlines() if line.strip() and not ROUTINE.match(line)][-LAST_LINES:]
    if any(re.search(r"\bKilled\b|oom[-_]kill", line) for line in last):
        return "The step was killed, most often for lack of memory. Give it more, or use fewer `--cores`."
    return "\n\t".join(["The step ended without naming a cause." + " Its log ends:" * bool(last), *last])
