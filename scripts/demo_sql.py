"""Label a CSV file with nothing but Spark SQL and the rules: demo_sql.py FILE RULES"""

import sys
from pathlib import Path

from pyspark.sql import SparkSession

if __name__ == "__main__":
    table, rules = sys.argv[1], Path(sys.argv[2]).read_text(encoding="utf-8")
    spark = SparkSession.builder.getOrCreate()
    spark.read.csv(table, header=True, inferSchema=True).createOrReplaceTempView("wine")
    spark.sql(f"""
        SELECT cluster, count(*) AS wines, round(avg(alcohol), 1) AS alcohol,
               round(avg(flavanoids), 1) AS flavanoids, round(avg(color_intensity), 1) AS color
        FROM (SELECT *, {rules} AS cluster FROM wine)
        GROUP BY cluster ORDER BY cluster
    """).show()
