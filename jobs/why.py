"""`aamrt why` on Spark: spark-submit --py-files dist/aamrt_spark.zip jobs/why.py --help"""

from aamrt_spark.cli import run_job

if __name__ == "__main__":
    run_job("why")
