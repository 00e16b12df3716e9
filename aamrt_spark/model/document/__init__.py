"""A fit as one JSON document; docs/model-format.md describes it."""

from aamrt_spark.model.document.envelope import MAX_BYTES, VERSION, read, write

__all__ = ["MAX_BYTES", "VERSION", "read", "write"]
