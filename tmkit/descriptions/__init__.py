"""The plain data in which layers say what they do, so that nothing needs to know their names.

Where a layer says nothing, an `observed_` function finds out by trying it on made-up input. What
does not behave as described is refused, never guessed at.
"""
