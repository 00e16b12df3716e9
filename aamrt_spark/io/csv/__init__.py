"""CSV files split into text: their layout, and a reader for each engine."""
