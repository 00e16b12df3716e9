# Databricks notebook source
# MAGIC %md
# MAGIC # From an order log to a nightly view
# MAGIC
# MAGIC Reads a Unity Catalog table of orders, segments its customers, and creates a view that gives
# MAGIC each customer's segment as of the day it is read.
# MAGIC
# MAGIC First add the `aamrt_spark` wheel to the compute or to the notebook's environment, without
# MAGIC the `spark` extra. This notebook is tested on Spark Connect, not on Databricks.

# COMMAND ----------

from datetime import date, timedelta
from pathlib import Path

from aamrt_spark import Segmenter, from_events, load_model
from aamrt_spark.datasets import synthetic_orders

dbutils.widgets.text("table", "main.default.orders", "Table of orders or order lines")
dbutils.widgets.text("entity", "customer_id", "Column of the customer")
dbutils.widgets.text("time", "ordered_at", "Column of the date")
dbutils.widgets.text("amount", "quantity, price", "Column of the amount, or columns to multiply")
dbutils.widgets.text("order", "order_id", "Column of the order, if any")
dbutils.widgets.text("category", "", "Column of the product's category, if any")
dbutils.widgets.text("clusters", "auto", "Number of segments, or auto")
dbutils.widgets.text("view", "main.default.customer_segments", "View to create or replace")
dbutils.widgets.text("folder", "/Volumes/main/default/segments", "Folder for model and report")
dbutils.widgets.dropdown("demo", "no", ["no", "yes"], "Create the table, with synthetic orders")

# COMMAND ----------


def given(name):
    return dbutils.widgets.get(name).strip() or None


table, view, folder = given("table"), given("view"), Path(given("folder"))

if given("demo") == "yes":  # with dates moved, so that the log ends yesterday
    made = synthetic_orders(20_000, spark=spark)
    age = timedelta(days=(date.today() - date(2026, 1, 1)).days)
    made.withColumn("ordered_at", made.ordered_at + age).write.mode("ignore").saveAsTable(table)

# COMMAND ----------

# MAGIC %md
# MAGIC ## Fit
# MAGIC Spark works out each customer's recency, orders and spend as they stood 90 days before the
# MAGIC log's end, and the segments are steered to differ in what was spent after that.
# MAGIC If the folder has a model from an earlier run, its rules, ids and names stay while they fit.
# MAGIC
# MAGIC A table that already has a row for each customer needs no `from_events`: set `customers` to
# MAGIC `spark.table(table)`, and `outcome` to a column of its own or to `None`.

# COMMAND ----------

customers = from_events(
    spark.table(table),
    entity=given("entity"),
    time=given("time"),
    amount=[name.strip() for name in given("amount").split(",")],
    order=given("order"),
    category=given("category"),
    horizon_days=90,
)

saved, clusters = folder / "model.json", given("clusters")
previous = load_model(saved) if saved.exists() else None
segmenter = Segmenter(int(clusters) if clusters.isdigit() else clusters, outcome="next_spend")
model = segmenter.fit(customers, previous=previous, progress=print)

# To rename segments: model = model.with_names({0: "Regulars"})
report = model.to_html(customers)
displayHTML(report)

# COMMAND ----------

# MAGIC %md
# MAGIC ## Deploy
# MAGIC The view is plain SQL over the orders, and counts days up to the current date. So a nightly
# MAGIC job only has to read it, and needs no library. Run this notebook again to refit.

# COMMAND ----------

form = "alter_view" if spark.catalog.tableExists(view) else "view"  # to keep its grants
spark.sql(
    model.to_sql("databricks", form=form, table=table, view=view, column="segment", labels="names")
)
model.save(saved)
(folder / "report.html").write_text(report, encoding="utf-8")
display(spark.table(view).groupBy("segment").count())
