"""Clock times and dates, as hours."""

import math
import re
from datetime import UTC, date, datetime

ORDERS = {"DATE": "mdy", "DAT1": "dmy", "DAT2": "ymd", "DAT3": "ydm"}
_CLOCK = re.compile(r"(-?)(\d{1,9}):([0-5]?\d)(?::([0-5]?\d(?:\.\d+)?))?")
_ISO_DATE = re.compile(r"(\d{4})-(\d\d)-(\d\d)(?: 00:00:00)?")
_ORDINARY_YEAR = 2001  # a date without a year is in one that is not a leap year


def clock_hours(text: str) -> float:
    """h:mm, h:mm:ss or an ISO date with a time; NaN for anything else."""
    if match := _CLOCK.fullmatch(text):
        sign, hours, minutes, seconds = match.groups()
        return (-1 if sign else 1) * (int(hours) + int(minutes) / 60 + float(seconds or 0) / 3600)
    try:
        moment = datetime.fromisoformat(text)
    except ValueError:
        return math.nan
    return (moment - datetime(2000, 1, 1, tzinfo=moment.tzinfo and UTC)).total_seconds() / 3600


def day_number(text: str, order: str | None, last20: int) -> float:
    """NaN if this is no date. Without an order, only a day number or an ISO date is one."""
    if re.fullmatch(r"[+-]?\d{1,9}(\.0*)?", text):
        return float(text)
    if order != "ydm" and (match := _ISO_DATE.fullmatch(text)):
        order, parts = "ymd", list(match.groups())
    else:
        parts = re.split(r"\D", text)
    if order is None or len(parts) not in (2, 3) or not all(0 < len(part) <= 4 for part in parts):
        return math.nan
    fields = dict(zip(order if len(parts) == 3 else order.replace("y", ""), parts, strict=True))
    year = int(fields.get("y", _ORDINARY_YEAR))
    if year < 100:
        year += 2000 if year <= last20 else 1900
    try:
        return date(year, int(fields["m"]), int(fields["d"])).toordinal()
    except ValueError:
        return math.nan
