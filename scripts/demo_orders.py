"""Write a synthetic log of order lines as CSV: demo_orders.py FILE"""

import sys

from aamrt_spark.datasets import synthetic_orders

if __name__ == "__main__":
    synthetic_orders(2000).to_csv(sys.argv[1], index=False)
