"""Words the errors and notices about a table in terms of flags."""

import argparse
import shlex
from typing import Any

from tmkit.encoders._problems import Remark

_MARKS = {".": "point", ",": "comma"}


def worded(message: object, arguments: argparse.Namespace) -> str:
    if not isinstance(message, Remark):
        return str(message)
    # A setting that this command has no flag for is no help.
    fixes = [fix for fix in message.fixes if hasattr(arguments, fix.setting)]
    name = "standard input" if str(arguments.data) == "-" else arguments.data
    problem = message.problem if message.column is None else f"{name}: {message.problem}"
    return f"{problem} {Remark('', *fixes)._worded('Give', _flag)}".rstrip()


def _flag(setting: str, value: Any) -> str:
    flag = f"--{setting.replace('_', '-')}"
    if setting == "kinds":
        ((column, kind),) = value.items()
        flag, value = ("--drop", column) if kind == "drop" else ("--kind", f"{column}={kind}")
    elif setting == "decimal":
        value = _MARKS[value]
    return flag if value is None else f"{flag} {shlex.quote(str(value))}"
