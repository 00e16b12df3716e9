"""CSV and JSON files: their lines, and what their text means."""
