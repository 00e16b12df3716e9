"""The textbook rules for the number of clusters. They run on the driver, on a sample."""
