"""Write a synthetic and messy table of customers as CSV: demo_table.py FILE"""

import sys

from aamrt_spark.datasets import synthetic_customers

if __name__ == "__main__":
    synthetic_customers(5000, messy=True).to_csv(sys.argv[1], index=False)
