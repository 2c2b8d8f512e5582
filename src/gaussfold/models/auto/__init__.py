"""`Auto`: views of the columns, a search over models of them, and the blend that it finds."""
