"""The part of SQL that a condition on rows can use."""
