"""The records that reach a backend, and the glue that hands them to one written in C."""
