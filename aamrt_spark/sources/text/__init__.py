"""What the text of a column means: numbers, dates, truth values or words."""
