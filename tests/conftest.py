"""One SparkSession for all tests."""

import gc

import pytest

from tests.sessions import start_spark

gc.set_threshold(50_000)  # the default keeps walking the many imported modules


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    """In a parallel run, one process starts Spark, and each file's fixtures are built once."""
    for item in items:
        if "spark" in item.fixturenames:
            item.add_marker(pytest.mark.spark)
        group = "spark" if item.get_closest_marker("spark") else item.path.stem
        item.add_marker(pytest.mark.xdist_group(group))


@pytest.fixture
def no_plots(monkeypatch):
    """Drawing takes most of a small `aamrt fit`, and tests/report checks the plots."""
    monkeypatch.setattr("aamrt_spark.report.page._images", lambda *_, **__: [])


@pytest.fixture(scope="session")
def spark(tmp_path_factory):
    session = start_spark(tmp_path_factory.mktemp("warehouse"))
    yield session
    session.stop()


@pytest.fixture(params=["local", pytest.param("spark", marks=pytest.mark.spark)])
def engine(request):
    return request.param
