"""Estimators as the last step of a scikit-learn Pipeline."""

import pickle

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from sklearn.base import clone
from sklearn.compose import make_column_transformer
from sklearn.exceptions import NotFittedError
from sklearn.impute import SimpleImputer
from sklearn.metrics import get_scorer, r2_score, roc_auc_score
from sklearn.model_selection import GridSearchCV, cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler
from sklearn.utils import estimator_html_repr
from sklearn.utils.validation import check_is_fitted

from aamrt_spark import AAMRT, CART, MRT, AamrtError, GradientBoosting, RandomForest, Segmenter
from tests.tables import blobs, leavers, mixed, planted

pytestmark = pytest.mark.compat

TABLE = planted(120, 0)[0].set_axis(range(120, 0, -1))
X, Y = TABLE.drop(columns="y"), TABLE.y


def imputing(estimator):
    return make_pipeline(SimpleImputer(), estimator).set_output(transform="pandas")


@pytest.mark.parametrize("estimator", [AAMRT(3), Segmenter(3)], ids=repr)
def test_a_pipeline_clusters_what_its_steps_give(estimator):
    table = blobs(120).add_prefix("my_").mask(np.eye(120, 4, dtype=bool))
    filled, pipeline = table.fillna(table.mean()), imputing(estimator)
    expected = clone(estimator).fit(filled).predict(filled).tolist()
    assert pipeline.fit_predict(table, Y).tolist() == expected
    assert pickle.loads(pickle.dumps(pipeline)).predict(table).tolist() == expected
    pd.testing.assert_frame_equal(
        pipeline.transform(table), filled.assign(cluster=expected), check_dtype=False
    )
    assert repr(estimator) in repr(pipeline)
    assert type(estimator).__name__ in estimator_html_repr(pipeline)


def test_only_the_last_fit_is_kept():
    estimator = AAMRT(2)
    model, pipeline = estimator.fit(X), imputing(estimator)
    assert estimator.model_ is model
    check_is_fitted(pipeline.set_params(aamrt__n_clusters=3).fit(X))
    assert (model.n_clusters, set(pipeline.predict(X))) == (2, {0, 1, 2})
    unfitted = clone(pipeline)
    with pytest.raises(AamrtError, match="'absent'"):
        pipeline.set_params(aamrt__features=["absent"]).fit(X)
    for each in (unfitted, pipeline):
        with pytest.raises(NotFittedError):
            check_is_fitted(each)
        with pytest.raises(AamrtError, match="AAMRT is not fitted yet"):
            each[-1].predict(X)


@pytest.mark.parametrize(
    ("encoder", "sparse_threshold"),
    [(OneHotEncoder(), 0), (OneHotEncoder(), 1), ("passthrough", 0)],
)
def test_a_dense_a_sparse_and_a_mixed_array_get_names(encoder, sparse_threshold):
    table = mixed(120).fillna({"region": "n"})
    columns = make_column_transformer(
        (StandardScaler(), ["x1"]), (encoder, ["region"]), sparse_threshold=sparse_threshold
    )
    pipeline = make_pipeline(columns, AAMRT(3))
    labelled = pipeline.fit_transform(table)
    assert pipeline[-1].model_.features[:2] == ["x0", "x1"]
    assert labelled.x0.tolist() == pytest.approx(
        (table.x1 - table.x1.mean()) / table.x1.std(ddof=0)
    )
    assert labelled.cluster.tolist() == pipeline.predict(table).tolist()
    assert labelled.cluster.nunique() == 3
    with pytest.raises(AamrtError, match="The array has 20 columns"):
        pipeline[-1].predict(np.zeros((2, 20)))


@pytest.mark.parametrize(
    "estimator",
    [
        CART("y", n_leaves=5),
        RandomForest(CART("y", n_leaves=5), n_trees=2),
        GradientBoosting(CART("y"), n_trees=2),
    ],
    ids=lambda e: type(e).__name__,
)
def test_y_is_the_target_row_by_row(estimator):
    expected = clone(estimator).fit(TABLE).predict(X)
    assert estimator.fit(X, Y.reset_index(drop=True)).predict(X) == pytest.approx(expected)
    assert "y" not in X
    pipeline = make_pipeline(SimpleImputer(), estimator).fit(X, Y)
    assert pipeline.score(X, Y) == r2_score(Y, pipeline.predict(X)) > 0
    assert pickle.loads(pickle.dumps(pipeline)).score(X, Y) == pipeline.score(X, Y)


def test_several_targets_pair_by_name_or_else_in_order():
    estimator, table = MRT(["y", "e"], n_leaves=3), X.drop(columns="e")
    expected = estimator.fit(TABLE).predict(table)
    for given, y in [
        (table, TABLE[["e", "y"]]),
        (pa.table(dict(table.items())), TABLE[["y", "e"]].to_numpy()),
        (TABLE, TABLE[["y", "e"]]),
    ]:
        assert estimator.fit_predict(given, y) == pytest.approx(expected)


def test_classes_can_be_scored_and_searched():
    table = leavers(400)
    y = table.pop("left")
    pipeline = imputing(CART("left", n_leaves=2))
    search = GridSearchCV(pipeline, {"cart__n_leaves": [1, 2]}, scoring="roc_auc", cv=2)
    best = search.fit(table, y).best_estimator_
    assert (best[-1].n_leaves, list(best.classes_)) == (2, ["No", "Yes"])
    area = roc_auc_score(y, best.predict_proba(table)[:, 1])
    assert get_scorer("roc_auc")(best, table, y) == area > 0.7
    assert best.score(table, y) == np.mean(best.predict(table) == y)


def test_arrays_are_cross_validated_by_y_or_by_a_given_score():
    table = leavers(400)
    codes = (table.pop("left") == "Yes").to_numpy(int)
    tree = make_pipeline(SimpleImputer(), CART("left", n_leaves=2, nominal=["left"]))
    assert min(cross_val_score(tree, table.to_numpy(), codes, scoring="roc_auc", cv=2)) > 0.6
    assert tree.fit(table, codes).score(table, codes) == np.mean(tree.predict(table) == codes)

    def n_clusters(pipeline, rows):
        return len(set(pipeline.predict(rows)))

    clusters, rows = make_pipeline(SimpleImputer(), Segmenter(3)), blobs(120).to_numpy()
    assert cross_val_score(clusters, rows, scoring=n_clusters, cv=2).tolist() == [3, 3]
    with pytest.raises(AamrtError, match="A clustering has no score"):
        clusters.fit(rows).score(rows)


@pytest.mark.parametrize(
    ("estimator", "table", "y", "message"),
    [
        (CART("Y"), TABLE, Y + 1, "y differs from the table's column 'y'"),
        (CART("y"), X, Y.iloc[1:], "y has 119 rows"),
        (MRT(["y", "z"]), X, Y, "y has 1 column"),
        (CART("y"), "table.csv", Y, "only with an array or a table in memory"),
        (AAMRT(), X, "model.json", "previous="),
    ],
    ids=["differs", "rows", "columns", "path", "previous"],
)
def test_a_y_that_cannot_be_the_target_is_refused(estimator, table, y, message):
    with pytest.raises(AamrtError, match=message):
        estimator.fit(table, y)
