"""Create the view of segments and query it, with nothing but Spark SQL: demo_sql.py ORDERS VIEW"""

import sys
from pathlib import Path

from pyspark.sql import SparkSession

if __name__ == "__main__":
    orders, view = Path(sys.argv[1]).resolve(), Path(sys.argv[2]).read_text(encoding="utf-8")
    spark = SparkSession.builder.config("spark.sql.warehouse.dir", str(orders.parent)).getOrCreate()
    spark.catalog.createTable("orders", str(orders), "csv", header="true", inferSchema="true")
    spark.sql(view)
    spark.sql("""
        SELECT segment, count(*) AS customers, median(recency_days) AS median_recency_days,
               median(orders) AS median_orders, round(median(spend)) AS median_spend
        FROM segments GROUP BY segment ORDER BY median_spend DESC
    """).show(truncate=False)
