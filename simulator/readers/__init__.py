"""Users' files and typed values: tables, YAML, Stata files and numbers."""
