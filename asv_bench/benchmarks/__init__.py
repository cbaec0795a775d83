"""The asv suite.

See docs/internals/tracking.md. It runs on past commits, so it uses only the public API.
"""
