"""Pure functions and frozen records on arrays of any array-API namespace."""
