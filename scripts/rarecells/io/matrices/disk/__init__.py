"""Keep a matrix on disk, and read the rows that are asked for."""
