"""Estimators' keywords: for editors, for scikit-learn, and as earlier programs pass them."""

import pickle
from dataclasses import fields
from inspect import signature

import pytest
from sklearn.base import clone

from aamrt_spark import AAMRT, CART, MRT, AamrtError, GradientBoosting, Predictor, RandomForest
from aamrt_spark.settings import KIND_SETTINGS, Settings
from tests.tables import blobs, planted

pytestmark = pytest.mark.compat

ESTIMATORS = [
    AAMRT(3, features=["x0", "x1"], weights={"x0": 2}),
    MRT(["x0", "x1"], n_leaves=3),
    CART("x0", max_depth=2, alpha=0),
    RandomForest(CART("x0", n_leaves=3), n_trees=2),
    GradientBoosting(CART("x0"), n_trees=2, learning_rate=0.5),
]


@pytest.mark.parametrize("estimator", ESTIMATORS, ids=lambda e: type(e).__name__)
def test_keywords_are_the_settings_that_apply_with_their_types_defaults_and_help(estimator):
    kind, settings = type(estimator), estimator._settings
    keywords = dict(signature(kind).parameters)
    inner = keywords.pop("estimator", None)
    for setting in fields(Settings):
        only = setting.metadata.get("only")
        applies = (not only or getattr(settings, only)) and setting.name not in KIND_SETTINGS
        if setting.name in keywords:
            keyword = keywords.pop(setting.name)
            assert keyword.default in (setting.default, keyword.empty)
            assert keyword.annotation == setting.type or keyword.default is keyword.empty
            assert setting.metadata["help"] in " ".join(kind.__doc__.split())
        else:
            assert not applies or (inner and setting.name in estimator.estimator.get_params())
    assert keywords == {}


@pytest.mark.parametrize("estimator", ESTIMATORS, ids=lambda e: type(e).__name__)
def test_a_clone_a_pickle_and_the_repr_fit_the_same_model(estimator):
    expected = estimator.fit(blobs(60)).to_json()
    for other in (clone(estimator), pickle.loads(pickle.dumps(estimator)), eval(repr(estimator))):
        assert other is not estimator
        assert other.fit(blobs(60)).to_json() == expected


def test_parameters_are_set_whole_or_not_at_all():
    estimator = AAMRT(3)
    assert estimator.set_params(n_clusters=5, max_leaves=6) is estimator
    with pytest.raises(AamrtError, match="too few for n_clusters=7"):
        estimator.set_params(seed=1, n_clusters=7)
    assert repr(estimator) == "AAMRT(n_clusters=5, max_leaves=6)"
    estimator.n_clusters = 2
    assert estimator.fit(blobs(60)).n_clusters == 2


def test_an_ensemble_reaches_its_estimators_parameters():
    forest = RandomForest(CART("x0", n_leaves=2), n_trees=2)
    forest.set_params(estimator__n_leaves=3, n_trees=4)
    assert forest.get_params()["estimator__n_leaves"] == forest.estimator.n_leaves == 3
    with pytest.raises(AamrtError, match="past the limit"):
        forest.set_params(estimator__n_leaves=4000, n_trees=900)
    assert forest.fit(blobs(60)).n_leaves == 12
    with pytest.raises(AamrtError, match="Give it to the estimator inside"):
        forest.set_params(max_depth=3)


def test_other_keywords_get_advice_or_pass_at_their_defaults():
    with pytest.raises(AamrtError, match="Did you mean 'max_depth'"):
        AAMRT(max_dept=3)
    with pytest.raises(AamrtError, match="Did you mean 'seed'"):
        AAMRT().set_params(sead=3)
    assert repr(CART("y", n_clusters="auto", search="refined")) == "CART(target='y')"


def test_an_estimator_keeps_the_columns_that_it_was_given():
    names = ["x0"]
    estimators = AAMRT(2, features=names), AAMRT(2, features=iter(names)).set_params(seed=1)
    names.append("x1")
    assert [estimator.fit(blobs(60)).features for estimator in estimators] == [["x0"], ["x0"]]


def test_a_view_can_be_cloned_and_a_subclass_keeps_its_own_attributes():
    assert clone(AAMRT(features={"x0": 1}.keys())).features == ("x0",)

    class Mine(AAMRT):
        def __init__(self):
            super().__init__(2)
            self.cache, self.features = {}, ["x0"]

    assert Mine().cache == {}
    assert len(Mine().fit(blobs(60)).features) == 4


def test_a_depth_of_30_allows_as_many_leaves_as_29():
    table = planted(200, 0)[0]
    sizes = [
        GradientBoosting(CART("y", max_depth=depth), n_trees=1).fit(table).n_leaves
        for depth in (None, 29, 30)
    ]
    assert sizes[0] == 8 < 128 < sizes[1] == sizes[2]


def test_an_unset_depth_is_saved_as_unset():
    model = GradientBoosting(CART("x0"), n_trees=200).fit(blobs(4).assign(x0=[0.0, 0, 0, 0]))
    assert '"max_depth": null' in model.to_json()
    assert Predictor.from_json(model.to_json()).to_json() == model.to_json()
