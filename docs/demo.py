"""Learns four rules from a real table, prints them, scores such a model, and explains one row."""

from sklearn.datasets import load_breast_cancer
from sklearn.model_selection import cross_val_score

from tmkit.interpret import explain
from tmkit.sklearn import TsetlinClassifier

X, benign = load_breast_cancer(return_X_y=True, as_frame=True)
y = benign.map({0: "malignant", 1: "benign"})
print(f"Learning from {len(X)} breast tumours, with {X.shape[1]} measurements of each.\n")

model = TsetlinClassifier(max_rules=4).fit(X, y)
print(model.scorecard())

print(f"\nThe first tumour is {y[0]}.")
print(explain(model, X.iloc[0]))

accuracy = cross_val_score(model, X, y, cv=3).mean()
print(f"\nOn rows that it has not seen, such a model is {accuracy:.1%} right.")
