"""A table as the points that a model's error measures, for comparing it with k-means."""

import pandas as pd
import pyarrow as pa

from aamrt_spark.evaluate.space import Space, impute_means


def prepared_columns(model, table):
    space = Space(model._fit.targets, list(table.columns))
    return impute_means(space.points(pa.Table.from_pandas(table)))


def explained(points, labels):
    means = pd.DataFrame(points).groupby(labels).transform("mean").to_numpy()
    return (means**2).sum() / (points**2).sum()
