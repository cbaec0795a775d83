"""The estimators with no arguments, beside other models: on tables, and on text."""
