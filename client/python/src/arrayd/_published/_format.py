"""The names of a published array's parts."""

import re
from urllib.parse import quote

OFFSETS = ".offsets"
TYPE = "/.type"
VERSION = 1

# Of the parts under a name that are not fields.
RESERVED = re.compile(r"\.(type$|\d+-)")
# Only what would be misread is escaped, so that most fields appear as they are.
_MISREAD = re.compile(
    rf"[/\x00-\x1f\x7f-\x9f]|%(?=[0-9A-Fa-f]{{2}})|\.(?=offsets$)|^(?={RESERVED.pattern})\."
)


def escape(field: str) -> str:
    return _MISREAD.sub(lambda m: "%2E" if m[0] == "." else quote(m[0], ""), field)


def part(name: str, level: int, what: str) -> str:
    return f"{name}/.{level}-{what}"
