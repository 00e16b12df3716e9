"""A checksum in a report's head, by which a later run knows that nobody has changed the page."""

import hashlib
import re

_STAMP = re.compile(r'(?<=<meta name="generator" content="aamrt-spark)([ 0-9a-f]*)(?=">)')
_IN_EVERY_REPORT = "<code>aamrt sql</code>"


def stamped(page: str) -> str:
    # Spark and version control may change the ends of lines.
    plain = _STAMP.sub("", page, count=1).replace("\r\n", "\n").rstrip()
    return _STAMP.sub(" " + hashlib.sha256(plain.encode()).hexdigest()[:16], page, count=1)


def is_report(page: str) -> bool:
    return page.startswith("<!DOCTYPE html>") and _IN_EVERY_REPORT in page


def is_unchanged_report(page: str) -> bool:
    """One with no stamp passes, since nothing shows otherwise."""
    return is_report(page) and stamped(page) == page
