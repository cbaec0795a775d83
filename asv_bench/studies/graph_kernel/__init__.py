"""The estimator with no arguments beside a Weisfeiler-Lehman kernel."""
