"""Write scikit-learn's wine table as CSV: demo_table.py FILE"""

import sys

from sklearn.datasets import load_wine

if __name__ == "__main__":
    load_wine(as_frame=True).data.to_csv(sys.argv[1], index=False)
