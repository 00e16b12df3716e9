"""Checksums in a report's head: that nobody has changed the page, and which model it is of."""

import hashlib
import re
from dataclasses import replace

from aamrt_spark.model import document
from aamrt_spark.model.fit import Fit

_STAMP = re.compile(r'(?<=<meta name="generator" content="aamrt-spark)([ 0-9a-f]*)(?=">)')
_IN_EVERY_REPORT = "<code>aamrt sql</code>"


def stamped(page: str) -> str:
    # Spark and version control may change the ends of lines.
    plain = _STAMP.sub("", page, count=1).replace("\r\n", "\n").rstrip()
    return _STAMP.sub(" " + _checksum(plain), page, count=1)


def model_tag(fit: Fit) -> str:
    """The same for models that differ only in their clusters' names."""
    unnamed = replace(fit, names=tuple(map(str, fit.named)), given_names=())
    return f'<meta name="model" content="{_checksum(document.write(unnamed))}">'


def _checksum(text: str) -> str:
    return hashlib.sha256(text.encode()).hexdigest()[:16]


def is_report(page: str) -> bool:
    return page.startswith("<!DOCTYPE html>") and _IN_EVERY_REPORT in page


def is_unchanged_report(page: str) -> bool:
    """One with no stamp passes, since nothing shows otherwise."""
    return is_report(page) and stamped(page) == page
