"""Labelling a Spark DataFrame. One tree is a native expression, with no Python worker."""

from functools import partial

import pyarrow as pa
from pyspark.sql import DataFrame
from pyspark.sql.pandas.types import from_arrow_type
from pyspark.sql.types import StructField, StructType

from aamrt_spark.backends.labelling import Labelling, refuse_existing
from aamrt_spark.backends.spark.columns import SPARK, plainly_named
from aamrt_spark.backends.spark.shipping import on_workers
from aamrt_spark.backends.sql.conditions import TableConditions, new_columns_sql
from aamrt_spark.numeric.spark_tasks import append_computed


def with_labels(table: DataFrame, labelling: Labelling) -> DataFrame:
    refuse_existing(table.columns, labelling.names)
    plain, columns = plainly_named(table)
    if labelling.is_one_tree:
        new = enumerate(new_columns_sql(SPARK, columns, labelling))
        labelled = plain.selectExpr("*", *(f"{sql} AS new{i}" for i, sql in new))
        return labelled.toDF(*table.columns, *labelling.names)
    # As expressions, an ensemble's trees would take minutes to compile.
    conditions = TableConditions(SPARK, columns)
    for feature in labelling.features:  # so that a wrong type fails here, not in a task
        conditions.stored(feature)
    empty = labelling.arrays(pa.table({f.name: pa.nulls(0) for f in labelling.features}))
    added = [StructField(f"new{i}", from_arrow_type(array.type)) for i, array in enumerate(empty)]
    task = partial(
        append_computed,
        names=table.columns,
        added=[field.name for field in added],
        compute=labelling.arrays,
    )
    labelled = on_workers(plain, task, StructType([*plain.schema.fields, *added]))
    return labelled.toDF(*table.columns, *labelling.names)
