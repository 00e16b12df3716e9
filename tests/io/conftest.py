import pytest

from aamrt_spark.io.location import Location, ReadOptions
from aamrt_spark.sources.stored.local import LocalSource
from aamrt_spark.sources.stored.spark import SparkSource


@pytest.fixture
def open_file(request, tmp_path):
    """Write `content` to a file, and open it with an engine."""

    def opened(content, engine="local", name="table.csv", **options):
        path = tmp_path / name
        if content is not None:
            path.parent.mkdir(exist_ok=True)
            path.write_bytes(content.encode() if isinstance(content, str) else content)
        arguments = Location(str(path)), ReadOptions(**options)
        if engine == "local":
            return LocalSource(*arguments)
        return SparkSource(request.getfixturevalue("spark"), *arguments)

    return opened
