"""Small models of every kind, and a reader of rules that shares no code with tmkit.interpret."""

import functools
import json
import operator
import re
from copy import deepcopy

import numpy as np
import pandas as pd

import tmkit
from tmkit.encoders import TableEncoder
from tmkit.sklearn import TsetlinClassifier, TsetlinRegressor

QUICK = {"n_clauses": 20, "s": 4.0, "T": 30, "epochs": 5, "n_jobs": 1, "refit": False}
# The estimators' defaults hold learning back in ways that need more than a few clauses and epochs.
PLAIN = {
    "bank": {"max_included_literals": None},
    "feedback": {"drop_clause_p": 0.0, "focused_negative_sampling": False},
}

_COMPARE = {
    ">": operator.gt,
    ">=": operator.ge,
    "<": operator.lt,
    "<=": operator.le,
    "=": operator.eq,
    "!=": operator.ne,
}


def people(n=300, seed=0):
    """Every kind of column, most with gaps, and a label that depends on Age and Sex."""
    random = np.random.default_rng(seed)
    table = pd.DataFrame(
        {
            "Age": random.integers(1, 80, n).astype(float),
            "Sex": random.choice(["female", "male"], n),
            "Port": random.choice(["C", "Q", "S"], n),
            "Fare": random.gamma(2, 10, n).round(2),
            "Member": random.random(n) < 0.4,
            "Sold": pd.Timestamp("2024-01-01") + pd.to_timedelta(random.integers(0, 700, n), "D"),
            "Note": [" ".join(random.choice(["red", "green", "blue"], 2)) for _ in range(n)],
            "Ship": "same",
        }
    )
    y = np.where((table.Age > 30) & (table.Age <= 55) & (table.Sex == "female"), "yes", "no")
    for column in ("Age", "Port", "Sold", "Note"):
        table.loc[random.random(n) < 0.1, column] = None
    return table, y


def as_read(table):
    """With the commonest category of `people()` in the place of one that it lacks."""
    known, table = people()[0], table.copy()
    for column in "Sex", "Port":
        is_new = table[column].notna() & ~table[column].isin(known[column].dropna())
        table.loc[is_new, column] = known[column].mode()[0]
    return table


def people_encoder():
    return TableEncoder(n_bits=6, kinds={"Note": "text"})


def people_model(task="classes", refit=False):
    return _people_model(task, refit)


@functools.cache
def _people_model(task, refit):
    (X, y), settings = people(), QUICK | {"refit": refit}
    if task == "regression":
        y = 100 + 50 * (y == "yes") + X.Fare.to_numpy()
        return (
            TsetlinRegressor(encoder=people_encoder(), **settings | {"n_clauses": 60}).fit(X, y),
            X,
            y,
        )
    if task == "three classes":
        y = np.where(y == "yes", "yes", np.where(X.Fare > 20, "maybe", "no"))
    if task == "labels":
        y = pd.DataFrame({"chosen": y == "yes", "rich": X.Fare > 20, "member": X.Member})
    model = TsetlinClassifier(encoder=people_encoder(), config=PLAIN, **settings)
    return model.fit(X, y, validation=(X, y)), X, y


@functools.cache
def text_model():
    """Refitted, and matched on the sparse bank as a large vocabulary is."""
    random = np.random.default_rng(0)
    words, y = random.integers(0, 3000, (600, 5)), random.random(600) < 0.5
    telling = np.where(y ^ (random.random(600) < 0.1), "good", "bad")
    X = pd.Series(
        [" ".join([own, *(f"w{n}" for n in row)]) for own, row in zip(telling, words, strict=True)],
        name="review",
    )
    config = {"output": {"type": "class_owned"}}
    model = TsetlinClassifier(config=config, epochs=1, n_jobs=1).fit(X, y)
    assert model.clause_model().matched_by_bank
    return model, X, y


def randomized(model, seed, literals=2.5):
    """A copy whose clauses are drawn at random, to hold what learning would seldom write."""
    copy = deepcopy(model)
    random, state = np.random.default_rng(seed), model.machine_.state_dict()
    bits = model.encoder_.bits_
    columns = np.array([bit.column for bit in bits] * 2)
    for automata in state["ta_state"]:
        near = np.flatnonzero(np.isin(columns, random.choice(np.unique(columns), 2)))
        automata[:] = 0
        automata[random.choice(near, random.poisson(literals))] = 255
    copy.machine_.load_state_dict(state)
    return copy


def holds(condition, row):
    """A condition from `to_dicts`, on raw values, as docs/guides/interpret.md defines it."""
    value, test, wanted = row[condition["column"]], condition["operator"], condition["value"]
    if pd.isna(value):
        return condition["if_missing"]
    if test in ("missing", "present"):
        return test == "present"
    if test in ("on", "off"):
        return bool(value) == (test == "on")
    if test in ("contains", "lacks"):
        return (f" {wanted} " in f" {value} ") == (test == "contains")
    if part := condition["part"]:
        value = value.day_name() if part == "weekday" else getattr(value, part)
    elif isinstance(value, pd.Timestamp):
        wanted = pd.Timestamp(wanted)
    return _COMPARE[test](value, wanted)


def votes_by_export(rules, table, labels, tolerance=1):
    exported = json.loads(json.dumps(rules.to_dicts()))
    votes = np.zeros((len(table), len(labels)), int)
    for number, row in enumerate(table.to_dict("records")):
        for rule in exported:
            misses = sum(not holds(condition, row) for condition in rule["conditions"])
            for vote in rule["votes"]:
                column = labels.index(vote["label"])
                votes[number, column] += vote["votes"] * max(0, tolerance - misses)
    return votes


def reads_true(text, row):
    """A rule's text as a person would read it: a comparison with a missing value is false."""
    return all(_phrase_is_true(phrase, row) for phrase in text.split(" and "))


def _phrase_is_true(phrase, row):
    def value_of(name):
        part, column = re.fullmatch(r"(?:(\w+)\()?(\w+)\)?", name).groups()
        value = row[column]
        if pd.isna(value) or not part:
            return value
        return value.day_name() if part == "weekday" else getattr(value, part)

    def compare(value, sign, word):
        if pd.isna(value):
            return False
        wanted = word == "True" if isinstance(value, bool) else type(value)(word)
        return _COMPARE[sign](value, wanted)

    if found := re.fullmatch(r"\((.+) or missing\)", phrase):
        column = re.search("|".join(row), found[1])[0]
        return pd.isna(row[column]) or _phrase_is_true(found[1], row)
    if found := re.fullmatch(r"(\w+) is (not )?missing", phrase):
        return pd.isna(row[found[1]]) != bool(found[2])
    if found := re.fullmatch(r"(\w+) (contains|lacks) (.+)", phrase):
        there = [f" {words} " in f" {row[found[1]]} " for words in json.loads(f"[{found[3]}]")]
        return all(there) if found[2] == "contains" else not any(there)
    if found := re.fullmatch(r"(\S+) not in \{(.+)\}", phrase):
        return all(compare(value_of(found[1]), "!=", word) for word in found[2].split(", "))
    if found := re.fullmatch(r"(\S+) in \{(.+)\}", phrase):
        return any(compare(value_of(found[1]), "=", word) for word in found[2].split(", "))
    match phrase.split():
        case [name, sign, word]:
            return compare(value_of(name), sign, word)
        case [low, first, name, second, high]:
            value = value_of(name)
            return compare(value, first.replace("<", ">"), low) and compare(value, second, high)
    raise AssertionError(f"Unreadable: {phrase}")


def _graphs(random, n):
    """Two linked nodes, and whether their symbols differ."""
    symbols = random.integers(0, 2, (n, 2))
    words = ["AB"[a] + "AB"[b] for a, b in symbols]
    return tmkit.GraphBatch.from_symbols(words), symbols[:, 0] ^ symbols[:, 1]


INPUTS = {
    "flat": {},
    "conv": {"type": "conv", "patch_size": [2, 3], "stride": [1, 2]},
    "segmentation": {"type": "segmentation", "patch_size": 2, "position_encoding": 2},
    "graph": {"type": "graph", "depth": 2},
}
OUTPUTS = {
    "class_owned": {"weighted": True},
    "coalesced": {"type": "coalesced"},
    "multi_label": {"type": "coalesced", "multi_label": True},
    "regression": {"type": "regression", "weighted": True},
}
KINDS = [
    *((input_, "standard", output) for input_ in INPUTS for output in OUTPUTS),
    *(("flat", "sparse", output) for output in OUTPUTS),
    ("flat", "fuzzy", "class_owned"),
]


@functools.cache
def machine_of(input_, bank, output):
    """A trained machine with its x and y."""
    random = np.random.default_rng(0)
    if input_ == "graph":
        x, y = _graphs(random, 80)
    elif input_ == "flat":
        x = random.random((200, 6)) < 0.5
        y = x[:, 0] + 1 * (x[:, 1] & x[:, 2])
    elif input_ == "conv":
        x = random.random((100, 2, 4, 5)) < 0.4
        y = x[:, 0, 0, 0] + 1 * (x[:, 1, 2, 2] & x[:, 1, 2, 3])
    else:
        x = random.random((8, 2, 5, 6)) < 0.5
        y = x.sum(axis=1)
    if output == "multi_label":
        y = np.stack([y > 0, y == 1], axis=1)
    machine = tmkit.build(
        {
            "input": INPUTS[input_],
            "bank": {"n_clauses": 16, "s": 3.0},
            "output": {"T": 20} | OUTPUTS[output],
            "backend": {"threads": 1},
        }
    )
    machine.fit(x, y, epochs=8)
    return (machine if bank == "standard" else in_another_bank(machine, bank)), x, y


def in_another_bank(machine, bank, spread=1):
    """The same clauses, without the time that learning them would take, `spread` features apart."""
    config, state = machine.config, machine.state_dict()
    config["input"]["n_features"] *= spread
    config["bank"] = {"type": bank, "n_clauses": config["bank"]["n_clauses"]}
    del config["feedback"]
    if bank == "fuzzy":
        config["bank"]["LF"], config["output"]["weighted"], state["weights"][:] = 2, False, 1
    other = tmkit.build(config)
    if bank == "sparse":
        included = machine.included_mask().reshape(len(state["ta_state"]), 2, -1)
        count, state = included.shape[2], other.state_dict() | {"weights": state["weights"]}
        state["features"][..., :count] = np.arange(count) * spread
        state["ta_state"][..., :count] = np.where(included, 5, -5)
    other.load_state_dict(state)
    return other


def by_hand(clauses, weights, names=None, **output):
    """A coalesced machine on four bits. A clause lists its literals: 0 to 3, or 4 to 7 negated."""
    machine = tmkit.build(
        {"bank": {"n_clauses": len(clauses)}, "output": {"type": "coalesced", **output}}
    )
    automata = np.zeros((len(clauses), 8), np.uint8)
    for row, literals in zip(automata, clauses, strict=True):
        row[literals] = 255
    machine.load_state_dict({"ta_state": automata, "weights": np.array(weights)})
    machine.feature_names = names
    return machine


def with_clauses(model, clauses):
    """A copy of an estimator whose first clauses hold these bits, by name; "~" negates one."""
    copy, state = deepcopy(model), model.machine_.state_dict()
    names = [str(bit) for bit in model.encoder_.bits_]
    literals = names + [f"~{name}" for name in names]
    state["ta_state"][:], state["weights"][:] = 0, 1
    for automata, clause in zip(state["ta_state"], clauses, strict=False):
        automata[[literals.index(literal) for literal in clause]] = 255
    copy.machine_.load_state_dict(state)
    return copy


@functools.cache
def small_model():
    """Thresholds at whole ages, and gaps in Age and Port."""
    X = pd.DataFrame(
        {
            "Age": [10, 30, 45, 46, None, 11],
            "Sex": ["female", "male"] * 3,
            "Port": ["C", "Q", "S", "S", "Q", None],
            "Fare": [1.5, 2.5] * 3,
            "Member": [True, False] * 3,
        }
    )
    encoder = TableEncoder(kinds={"Age": "number", "Fare": "number"})
    return TsetlinClassifier(encoder=encoder, **QUICK).fit(X, [0, 1] * 3), X


EVERY_ROW = np.array(list(np.ndindex(2, 2, 2, 2)))


def texts(rules):
    return [rule.text for rule in rules]
