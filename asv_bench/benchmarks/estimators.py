"""An estimator with no arguments, from a raw table."""

from time import perf_counter

import numpy as np

from .common import QUICK, Benchmark

_N_ROWS, _N_RECORDS = (100, 2) if QUICK else (10_000, 300)


class Table(Benchmark):
    def setup(self) -> None:
        import pandas as pd  # here, or every other benchmark's memory would count them

        from tmkit.sklearn import TsetlinClassifier

        random = np.random.default_rng(0)
        self.X = X = pd.DataFrame(random.normal(size=(_N_ROWS, 8))).add_prefix("number")
        for number in range(6):
            X[f"kind{number}"] = random.choice(list("abcdefg"), _N_ROWS)
        odds = X.number0 + 2 * (X.number1 > 0) * (X.kind0 < "d") - X.number2 * X.number3
        self.y = random.logistic(size=_N_ROWS) < odds
        self.model = TsetlinClassifier(n_jobs=1).fit(X, self.y)
        self.records = X[:_N_RECORDS].to_dict("records")

    def time_fit(self) -> None:
        self.model.fit(self.X, self.y)

    def track_one_record(self) -> float:
        began = perf_counter()
        for record in self.records:
            self.model.predict([record])
        return (perf_counter() - began) / len(self.records)

    track_one_record.unit = "seconds"
