"""The estimator: settings in, a fitted model out."""

import warnings
from collections.abc import Callable
from dataclasses import fields
from typing import Any

from aamrt_spark.engines import engine_for
from aamrt_spark.model.errors import AamrtWarning
from aamrt_spark.result import Model
from aamrt_spark.settings import Settings


class AAMRT:
    """Clusters a table with a regression tree whose targets are its own features.

    Every keyword is a field of `aamrt_spark.settings.Settings`; docs/settings.md lists them.
    """

    def __init__(self, n_clusters: int | str = Settings.n_clusters, **settings: Any) -> None:
        self._settings = Settings.from_mapping({"n_clusters": n_clusters, **settings})

    def fit(self, table: Any, *, progress: Callable[[str], None] | None = None) -> Model:
        """Fit a Spark DataFrame, a pandas DataFrame or an Arrow table.

        `progress` is called with a few words at each step. What the user should know about the
        fit is issued as `AamrtWarning`s and kept in `Model.notes`.
        """
        from aamrt_spark.learn.fitting import fit_clusters  # scoring needs none of this

        fit = fit_clusters(engine_for(table), self._settings, progress)
        for note in fit.notes:
            warnings.warn(note, AamrtWarning, stacklevel=2)
        return Model(fit)

    def __repr__(self) -> str:
        values = ((setting, getattr(self._settings, setting.name)) for setting in fields(Settings))
        given = (
            f"{setting.name}={value!r}" for setting, value in values if value != setting.default
        )
        return f"AAMRT({', '.join(given)})"
