"""From rows to per-class moments, which add and subtract."""
