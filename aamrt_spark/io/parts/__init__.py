"""The files of a folder as one table, and the formats that keep their own types."""
