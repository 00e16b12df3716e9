"""MLlib as a careful user would set it up, and a Spark session for the benchmarks."""

import os
import sys
from contextlib import contextmanager

import pyspark
from pyspark.ml import Pipeline, PipelineModel
from pyspark.ml.feature import (
    Imputer,
    OneHotEncoder,
    StandardScaler,
    StringIndexer,
    VectorAssembler,
)
from pyspark.sql import SparkSession


def session(master="local[*]", memory="12g", **settings):
    os.environ.setdefault("SPARK_LOCAL_IP", "127.0.0.1")
    os.environ.setdefault("SPARK_HOME", os.path.dirname(pyspark.__file__))
    os.environ["PYSPARK_PYTHON"] = sys.executable
    quiet = {
        "spark.ui.enabled": "false",
        "spark.ui.showConsoleProgress": "false",
        "spark.log.level": "ERROR",
    }
    return (
        SparkSession.builder.master(master)
        .config(map={"spark.driver.memory": memory, **quiet, **settings})
        .getOrCreate()
    )


def _preparation(table, has_gaps):
    """Numbers are standardised. Categories become plain indicators, which is near our weighting."""
    kinds = dict(table.dtypes)
    words = [name for name, kind in kinds.items() if kind == "string"]
    flags = [name for name, kind in kinds.items() if kind == "boolean"]
    numbers = [name for name in kinds if name not in words + flags]
    filled = [f"{name}_filled" for name in numbers] if has_gaps else numbers
    stages = [Imputer(inputCols=numbers, outputCols=filled)] if has_gaps else []
    stages.append(VectorAssembler(inputCols=filled, outputCol="numbers"))
    scaling = [StandardScaler(inputCol="numbers", outputCol="scaled" if words else "features")]
    if words:
        codes, dummies = ([f"{name}_{part}" for name in words] for part in ("code", "dummies"))
        scaling += [
            StringIndexer(inputCols=words, outputCols=codes, handleInvalid="keep"),
            OneHotEncoder(inputCols=codes, outputCols=dummies),
            VectorAssembler(inputCols=["scaled", *dummies, *flags], outputCol="features"),
        ]
    return Pipeline(stages=stages + scaling)


def filled_flags(table):
    return table.fillna(False)


@contextmanager
def _cached(table):
    try:
        yield table.cache()
    finally:
        table.unpersist(blocking=True)


def fit(table, estimator, has_gaps):
    """The whole pipeline, fitted, and the clustering's own model."""
    table = filled_flags(table)
    preparation = _preparation(table, has_gaps).fit(table)
    # KMeans caches its vectors itself, in a form that it reads faster than a cached DataFrame.
    model = estimator.fit(preparation.transform(table).select("features"))
    return PipelineModel([preparation, model]), model
