"""The column of `first_split`: which values it has in all rows, since each is a part."""

from dataclasses import replace

import numpy as np

from aamrt_spark.model.columns import Column
from aamrt_spark.model.errors import AamrtError
from aamrt_spark.model.features import FEW_VALUES, Feature
from aamrt_spark.model.findings import Finding
from aamrt_spark.prepare.kinds import in_own_type
from aamrt_spark.prepare.known import Known, held
from aamrt_spark.prepare.rare import rare_values
from aamrt_spark.settings import Settings
from aamrt_spark.stats.backend import Backend
from aamrt_spark.stats.encoding import Encoding
from aamrt_spark.stats.requests import Distinct, SummaryRequest
from aamrt_spark.stats.scheduler import Scheduler


def with_every_value(
    column: Column, rows: Backend, settings: Settings, known: Known, row_weights: Feature | None
) -> tuple[Column, int, list[Finding]]:
    """The column as categories, unless it is a quantity; the scans that this took; any caution."""
    feature, most = column.feature, settings.max_categories
    if feature.kind == "quantitative" and (
        feature.name in known.features or len(np.unique(column.keys[~column.missing])) > FEW_VALUES
    ):
        return column, 0, []
    request = SummaryRequest(distinct=[Distinct(feature, most + 1)])
    (summary,) = Scheduler(rows, Encoding(row_weights=row_weights)).answer([request])
    values = summary.distinct[0].values.to_pylist()
    if len(values) > most:
        raise AamrtError(
            f"first_split={feature.name!r} has more than {most} values, each of which would be a "
            "part. Group them first, or raise max_categories."
        )
    own, tested = (
        in_own_type(column, values, "values"),
        held(column, known.categories(feature.name)),
    )
    named = (*tested, *(feature.categories if feature.kind == "ordinal" else ()))
    rare, n_scans = rare_values(rows, column, [v for v in own if v not in named], row_weights)
    feature = replace(feature, kind="nominal", categories=tuple(sorted({*own, *tested} - {*rare})))
    findings = [Finding(feature.name, "rare_parts")] if rare else []
    return Column(feature, column.array), 1 + n_scans, findings
