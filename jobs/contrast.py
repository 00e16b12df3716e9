"""`aamrt contrast` on Spark: spark-submit --py-files dist/aamrt_spark.zip jobs/contrast.py -h"""

from aamrt_spark.cli import run_job

if __name__ == "__main__":
    run_job("contrast")
