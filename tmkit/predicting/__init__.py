"""The half of an estimator that is saved and predicts. It needs no scikit-learn."""
