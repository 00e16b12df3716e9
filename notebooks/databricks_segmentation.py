# Databricks notebook source
# MAGIC %md
# MAGIC # Segment a Unity Catalog table
# MAGIC
# MAGIC Reads a table, finds its segments, and creates a view that labels its rows.
# MAGIC
# MAGIC First add the `aamrt_spark` wheel to the compute or to the notebook's environment, without
# MAGIC the `spark` extra. This notebook is tested on Spark Connect, not on Databricks.

# COMMAND ----------

from pathlib import Path

from aamrt_spark import Segmenter, load_model
from aamrt_spark.datasets import synthetic_customers

dbutils.widgets.text("table", "main.default.customers", "Table to segment")
dbutils.widgets.text("view", "main.default.customer_segments", "View to create or replace")
dbutils.widgets.text("folder", "/Volumes/main/default/segments", "Folder for model and report")
dbutils.widgets.text("clusters", "auto", "Number of segments, or auto")
dbutils.widgets.text("outcome", "", "Column to differ in, such as churned")
dbutils.widgets.text("exclude", "", "Columns to leave out, with commas")
dbutils.widgets.dropdown("demo", "no", ["no", "yes"], "Create the table, with synthetic rows")

# COMMAND ----------

table, view = dbutils.widgets.get("table"), dbutils.widgets.get("view")
folder = Path(dbutils.widgets.get("folder"))
clusters = dbutils.widgets.get("clusters").strip()
outcome = dbutils.widgets.get("outcome").strip() or None
exclude = [name.strip() for name in dbutils.widgets.get("exclude").split(",") if name.strip()]

if dbutils.widgets.get("demo") == "yes":
    synthetic_customers(120_000, spark=spark, messy=True).write.mode("ignore").saveAsTable(table)
rows = spark.table(table)

# COMMAND ----------

# MAGIC %md
# MAGIC ## Fit
# MAGIC With an outcome, the report opens with whom to target.
# MAGIC It says how each column was prepared, and which setting undoes it.
# MAGIC If the folder has a model from an earlier run, its rules, ids and names stay while they fit.

# COMMAND ----------

saved = folder / "model.json"
size = int(clusters) if clusters.isdigit() else clusters
segmenter = Segmenter(size, outcome=outcome, exclude=exclude)
model = segmenter.fit(rows, previous=load_model(saved) if saved.exists() else None, progress=print)

# To rename segments: model = model.with_names({0: "Regulars"})
report = model.to_html(rows)
displayHTML(report)

# COMMAND ----------

# MAGIC %md
# MAGIC ## Deploy
# MAGIC The view is plain SQL, so it labels new rows as they arrive and needs no library.

# COMMAND ----------

form = "alter_view" if spark.catalog.tableExists(view) else "view"  # to keep its grants
spark.sql(
    model.to_sql("databricks", form=form, table=table, view=view, column="segment", labels="names")
)
model.save(saved)
(folder / "report.html").write_text(report, encoding="utf-8")
display(spark.table(view).groupBy("segment").count())
