"""Label a CSV file with nothing but Spark SQL and the rules: demo_sql.py FILE RULES"""

import sys
from pathlib import Path

from pyspark.sql import SparkSession

if __name__ == "__main__":
    table, rules = sys.argv[1], Path(sys.argv[2]).read_text(encoding="utf-8")
    spark = SparkSession.builder.getOrCreate()
    spark.read.csv(table, header=True, inferSchema=True).createOrReplaceTempView("customers")
    spark.sql(f"""
        SELECT cluster, count(*) AS customers, median(basket_value) AS basket,
               median(days_since_order) AS days, round(avg(int(churned)), 2) AS churn
        FROM (SELECT *, {rules} AS cluster FROM customers)
        GROUP BY cluster ORDER BY cluster
    """).show()
