"""From a table and a formula to features and labels."""
