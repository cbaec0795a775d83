"""What the tests of the encoders of tables share."""

import numpy as np
import pandas as pd
import scipy.sparse

from tmkit.encoders import (
    DateEncoder,
    TableEncoder,
    TextEncoder,
    ThermometerEncoder,
)


def column(values, dtype=None):
    return pd.DataFrame({"c": pd.Series(values, dtype=dtype)})


def names(encoder):
    return encoder.get_feature_names_out().tolist()


def set_bits(encoder, x):
    rows = encoder.transform(x)
    rows = rows.toarray() if scipy.sparse.issparse(rows) else rows
    return [encoder.get_feature_names_out()[row == 1].tolist() for row in rows]


def make_table(n=120):
    random = np.random.default_rng(0)
    words = np.array(["the", "room", "was", "clean", "loud", "small", "and", "we", "liked", "it"])
    table = pd.DataFrame(
        {
            "Age": random.integers(1, 80, n).astype(float),
            "Ticket price": random.lognormal(3, 1, n).round(2),
            "Port": random.choice(["Cork", "Hull", "Åbo"], n),
            "Member": random.random(n) < 0.3,
            "Booked": pd.Timestamp("2020") + pd.to_timedelta(random.integers(0, 9000, n), "h"),
            "Review": [" ".join(random.choice(words, 5)) for _ in range(n)],
        }
    )
    for offset, name in enumerate(["Age", "Port", "Booked", "Review"]):
        table.loc[offset::17, name] = None
    return table


TABLE = make_table()


def overruled():
    kinds = {"age": ThermometerEncoder(2, strategy="distinct"), "Port": "missing", "Member": "drop"}
    kinds |= {"Booked": DateEncoder(1, parts=("month",)), "Review": TextEncoder(2)}
    return TableEncoder(np.int64(1), kinds=kinds)


def beside_another(values, name="c"):
    return pd.DataFrame({name: values, "other": np.arange(len(values)) % 2})
