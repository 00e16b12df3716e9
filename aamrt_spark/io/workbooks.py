"""Excel workbooks. openpyxl is imported only when one is used, since a driver may lack it."""

from aamrt_spark.io.workbook_reading import read_workbook
from aamrt_spark.io.workbook_writing import write_workbook

__all__ = ["read_workbook", "write_workbook"]
