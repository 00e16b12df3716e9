"""Getting the package to the workers of Spark Connect."""

import shutil
import subprocess
import sys

import pyarrow as pa
import pytest

from aamrt_spark.backends.spark.shipping import on_workers
from tests.sessions import USES_CONNECT


class Remote:
    """Stands for a Connect session, and for its table."""

    __module__ = "pyspark.sql.connect.session"

    def __init__(self, folder):
        self.sparkSession, self.folder, self.received = self, folder, []

    def addArtifacts(self, path, pyfile):
        sys.path.insert(1, path)
        self.received.append(shutil.copy(path, self.folder))

    def mapInArrow(self, task, schema):
        return task


def test_a_session_gets_one_zip_that_needs_only_the_executors_libraries(tmp_path):
    remote, search_path = Remote(tmp_path), list(sys.path)
    for _ in range(2):
        on_workers(remote, iter, "x int")
    (archive,) = remote.received
    assert sys.path == search_path
    script = f"""if True:
        import sys
        sys.path.insert(0, {archive!r})
        absent = ["click", "duckdb", "jinja2", "matplotlib", "sklearn", "threadpoolctl", "yaml"]
        sys.modules.update(dict.fromkeys(absent))
        from aamrt_spark.numeric import spark_tasks
        print(spark_tasks.__file__)
    """
    assert subprocess.check_output([sys.executable, "-c", script], text=True).startswith(archive)


def test_a_platform_that_refuses_the_zip_still_gets_the_task(tmp_path):
    assert on_workers(Remote(tmp_path / "no" / "folder"), iter, "x int") is iter


@pytest.mark.compat
@pytest.mark.slow
def test_only_the_workers_of_connect_use_the_zip(spark):
    def source(batches):
        import aamrt_spark

        for _ in batches:
            yield pa.RecordBatch.from_pydict({"path": [aamrt_spark.__file__]})

    (row,) = on_workers(spark.range(1).coalesce(1), source, "path string").collect()
    assert ("for_workers.zip" in row.path) == USES_CONNECT
