"""Writes the current formats' sample files: `python -m tests.support.sample_models`.

Run it for each new format version or sample. A file stays for good, and is never rewritten.
"""

import json
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.frozen import FrozenEstimator

import tmkit
from tests.support.machines import small_task
from tests.support.paths import MODEL_FILES
from tmkit import cli, encoders
from tmkit.core.model_file import FORMAT_VERSION
from tmkit.sklearn import TsetlinClassifier, TsetlinComposite, TsetlinRegressor, load

BANKS_AND_FEEDBACK = {
    "class_owned": ({}, {}),
    "coalesced": ({"n_states": 200}, {"mode": "batch", "batch_size": 4}),
    "multi_label": ({"n_states": 20_000, "init": "random"}, {"drop_clause_p": 0.2}),
    "regression": ({"max_included_literals": 3}, {"drop_literal_p": 0.2}),
    "sparse": ({"type": "sparse", "active_literals": 5, "max_clause_size": 4}, {}),
    "fuzzy": ({"type": "fuzzy"}, {}),
}


def chain_of(word):
    import networkx as nx

    graph = nx.path_graph(len(word))
    nx.set_node_attributes(graph, dict(enumerate(word)), "letter")
    return graph


def as_input(x):
    """A sample's `x` from JSON: words are graphs, and a dict of columns is a table."""
    if isinstance(x, dict):
        return [chain_of(word) for word in x["chains"]] if "chains" in x else pd.DataFrame(x)
    return tmkit.GraphBatch.from_symbols(x) if isinstance(x[0], str) else x


def machines():
    for name, (bank, feedback) in BANKS_AND_FEEDBACK.items():
        if "type" in bank:  # a kind of bank, with the layers that it picks for itself
            config, (_, x, y) = {"bank": {"n_clauses": 10}}, small_task(n_rows=16)
        else:
            config, x, y = small_task(name, n_rows=16, **feedback)
        config["bank"] |= bank
        yield name, config, x, y

    config, x, y = small_task("regression", n_rows=16, type_i_ii_ratio=2, frozen_clauses=[1])
    yield "targets", config, x, np.stack([y, x[:, 3]], axis=1)
    config, x, y = small_task(n_rows=16)
    config["bank"] |= {"absorbing_exclude": 120, "literal_sampling": 0.8, "negated_literals": False}
    yield "one_team", config | {"output": {"one_team": True}}, x, x[:, 0]
    config, x, y = small_task("coalesced", n_rows=16, type="autoencoder", features=[4, 1])
    yield "autoencoder", config, x, y

    config, x, y = small_task(n_rows=16)
    images = x.reshape(16, 3, 4)
    yield "conv", config | {"input": {"type": "conv", "patch_size": [2, 3]}}, images, y
    dilated = {"type": "conv", "patch_size": 2, "dilation": 2}
    yield "dilated", config | {"input": dilated}, images, y
    pixels = {"type": "segmentation", "position_encoding": 1, "ignore_index": 9}
    maps = np.where(np.arange(4) == 3, 9, images + np.roll(images, 1, axis=1))
    yield "segmentation", config | {"input": pixels}, images[:4], maps[:4]
    nodes = {"type": "graph", "depth": 2, "message_size": 16}
    nodes |= {"symbol_encoding": "random", "symbol_size": 8}
    words = np.array(["".join("AB"[bit] for bit in row[:4]) for row in x])
    yield "graph", config | {"input": nodes}, words, np.char.count(words, "AB").clip(0, 1)


def write_machine(path, config, x, y):
    machine, data = tmkit.build(config, "reference"), as_input(x)
    machine.fit(data, y, epochs=20)
    if "input" not in config:
        machine.feature_names = list("abcdefghijkø")
    machine.save(path)
    facts = {"x": x, "y": y, "votes": machine.votes(data), "predictions": machine.predict(data)}
    machine.fit(data, y, epochs=3)
    return facts | {"votes after 3 more epochs": machine.votes(data)}


def estimators():
    random, n = np.random.default_rng(0), 24
    age, port = random.integers(18, 80, n), random.choice(["Cork", "Hull", "Åbo"], n)
    table = {
        "Age": [None, *age[1:]],
        "Port": port,
        "Booked": [f"2021-{month:02}-1{month % 9}" for month in random.integers(1, 13, n)],
        "Start": [f"{hour:02}:30" for hour in range(n)],
        "Review": [" ".join(random.choice(["good", "not", "room", "loud"], 3)) for _ in range(n)],
        "Note": [None, "seen"] * (n // 2),
    }
    labels = np.where(age > 50, "old", np.where(port == "Cork", "local", "young"))
    small = {"n_clauses": 10, "epochs": 20}

    def column(name):
        return {name: table[name]}

    def classifier(encoder=None, **parameters):
        return TsetlinClassifier(encoder=encoder, **small, **parameters)

    kinds = {"Review": encoders.TextEncoder(4), "Note": "missing"}
    yield "table", classifier(encoders.TableEncoder(2, kinds=kinds)), table, labels
    dates = classifier(encoders.DateEncoder(2), class_weight={True: 2})
    yield "dates", dates, column("Booked"), np.array(table["Booked"]) > "2021-07"
    both = np.column_stack([port == "Cork", port != "Hull"]).astype(int)
    yield "multi_label", classifier(encoders.CategoryEncoder()), column("Port"), both
    yield "gaps", classifier(encoders.MissingEncoder()), column("Note"), np.arange(n) % 2 * 7
    text = classifier(encoders.TextEncoder(6), config={"bank": {"type": "sparse"}})
    text.config["bank"] |= {"active_literals": 5, "max_clause_size": 4}
    yield "text", text, column("Review"), [int("good" in review) for review in table["Review"]]

    numbers = FrozenEstimator(encoders.ThermometerEncoder(4).fit(as_input(column("Age"))))
    regressor = TsetlinRegressor(encoder=numbers, n_clauses=20, epochs=20)
    yield "regressor", regressor, column("Age"), age**2 / 100

    yield "refitted", classifier(monotonic_cst={"Age": 1}), table, age > 50
    yield "refitted_classes", classifier(max_rules=3), table, labels
    yield "refitted_text", classifier(), column("Review"), ["loud" in r for r in table["Review"]]
    yield "refitted_regressor", TsetlinRegressor(**small), table, age**2 / 100

    images = random.integers(0, 256, (n, 3, 3))
    windows = classifier(config={"input": {"type": "conv", "patch_size": 2}})
    yield "images", windows, images, (images[:, 0, 0] > 127).astype(int)
    pixels = {"input": {"type": "segmentation", "ignore_index": 9}}
    maps = np.where(np.arange(3) == 2, 9, 3 * (images[:6] > 127))
    yield "segmentation", classifier(encoders.ImageEncoder(), config=pixels), images[:6], maps
    words = np.array(["".join(random.choice(list("AB"), 3)) for _ in range(n)])
    yield "graphs", classifier(), words, np.where(words == "AAA", "plain", "mixed")
    pictures = random.integers(0, 256, (n, 8, 8))
    is_bright = (pictures[:, :2, :2].mean(axis=(1, 2)) > 127).astype(int)
    views = {
        "edges": classifier(encoders.EdgeEncoder(4, lines=1, pool=2), augment={"mirror": True}),
        "canny": classifier(encoders.CannyEncoder()),
        "hog": classifier(encoders.HogEncoder(4, bins=4)),
    }
    for name, on_a_view in views.items():
        yield name, on_a_view, pictures[:16], is_bright[:16]
    yield "raw_graphs", classifier(), {"chains": words.tolist()}, ["AA" in word for word in words]
    yield "command_line", None, {"Weight": age}, np.where(age > 50, "heavy", "light")


def write_estimator(path, estimator, x, y):
    data = as_input(x)
    if estimator is None:
        with_units = data.assign(Weight=data.Weight.map("{} kg".format), y=y)
        estimator = train_on_the_command_line(path, with_units)
    else:
        estimator.fit(data, y).save(path)
    facts = {"x": x, "y": y, "predictions": estimator.predict(data)}
    facts["votes"] = estimator.machine_.votes(estimator.encode(data))
    estimator.partial_fit(data, y)
    return facts | {"votes after partial_fit": estimator.machine_.votes(estimator.encode(data))}


def train_on_the_command_line(path, table):
    """Such a file also remembers the table's units and its spelling of a gap."""
    with tempfile.TemporaryDirectory() as folder:
        table.to_csv(f"{folder}/t.csv", index=False)
        Path(folder, "c.toml").write_text("[bank]\nn_clauses = 10\n")
        flags = "--target", "y", "--missing", "-999", "--epochs", "20", "--test-size", "0"
        files = f"{folder}/t.csv", "--config", f"{folder}/c.toml", "-o", str(path)
        assert cli.main(["train", *files, *flags]) == 0
    return load(path)


def clause_models(folder):
    for name in (
        "class_owned",
        "regression",
        "fuzzy",
        "sparse",
        "conv",
        "graph",
        "targets",
        "dilated",
    ):
        x = json.loads((folder / f"{name}.json").read_text())["x"]
        yield name, tmkit.load(folder / f"{name}.safetensors").clause_model(), x
    estimator = load(folder / "estimators/table.safetensors")
    table = as_input(json.loads((folder / "estimators/table.json").read_text())["x"])
    yield "table", estimator.clause_model(), np.asarray(estimator.encode(table), int)


def write_clause_model(path, model, x):
    model.save(path)
    facts = {"x": x, "votes": model.votes(as_input(x)), "predictions": model.predict(as_input(x))}
    return facts | {"labels": model.labels, "meanings": list(map(str, model.meanings))}


def composites():
    random = np.random.default_rng(0)
    texts = [" ".join(random.choice(["good", "not", "room", "loud"], 3)) for _ in range(120)]
    y = ["noisy" if "loud" in text else "nice" if "good" in text else "other" for text in texts]
    small = {"n_clauses": 10, "epochs": 10}
    letters = encoders.TextEncoder(12, analyzer="char_wb", ngram_range=(3, 3))
    members = [
        ("words", TsetlinClassifier(encoder=encoders.TextEncoder(3), **small)),
        ("letters", TsetlinClassifier(encoder=letters, refit=False, random_state=5, **small)),
    ]
    yield "text", TsetlinComposite(members), {"Review": texts}, y


def write_composite(path, composite, x, y):
    composite.fit(as_input(x), y).save(path)
    facts = {"x": x, "y": y, "predictions": composite.predict(as_input(x))}
    return facts | {"scores": composite.decision_function(as_input(x)[:10])}


def write_missing(folder, samples, write):
    folder.mkdir(exist_ok=True)
    for name, *sample in samples:
        if not (record := folder / f"{name}.json").exists():
            facts = write(record.with_suffix(".safetensors"), *sample)
            record.write_text(json.dumps(facts, default=lambda array: array.tolist()) + "\n")


def main():
    folder = MODEL_FILES / f"format_{FORMAT_VERSION}"
    write_missing(folder, machines(), write_machine)
    write_missing(folder / "estimators", estimators(), write_estimator)
    write_missing(folder / "clause_models", clause_models(folder), write_clause_model)
    write_missing(folder / "composites", composites(), write_composite)


if __name__ == "__main__":
    main()
