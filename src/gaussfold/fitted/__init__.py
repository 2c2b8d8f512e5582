"""What every fitted model can do: score rows, describe itself and write itself as a record."""
