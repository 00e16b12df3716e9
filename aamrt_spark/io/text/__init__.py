"""What the cells of a table mean: which row is its header, and the types of its text."""
