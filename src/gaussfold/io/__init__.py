"""Tables, formulas and model files."""
