"""The studies of time, memory and size, as Markdown."""

from ..protocol.markdown import digits, processor, seconds, size, table
from ..protocol.plans import BENCHMARKS
from ..studies.records import Record


def timed_on(*cpus: str) -> str:
    return f"Timed on {' and '.join(sorted(set(map(processor, cpus))))}."


def _with_hardware(text: str, record: Record) -> str:
    gap = "\n\n" if text.endswith("|") else "\n"
    return f"{text}{gap}{timed_on(record['hardware']['cpu'])}"


def threads(record: Record) -> str:
    gains = {name: run["gain"] for name, run in record["workloads"].items()}
    least = min(gains, key=gains.__getitem__)
    text = (
        f"Over {len(gains)} small models, two threads run {gains[least]:.2f} ({least}) to "
        f"{max(gains.values()):.2f} times as fast as one."
    )
    return _with_hardware(text, record)


def graphs(record: Record) -> str:
    rows = [
        {
            "Graphs": name,
            "Learned per second": digits(run["learned_a_second"]),
            "Predicted": digits(run["predicted_a_second"]),
        }
        for name, run in record["graphs"].items()
    ]
    return _with_hardware(table(rows), record)


def documents(record: Record) -> str:
    beyond = record["peak_bytes"] - record["matrix_bytes"]
    text = (
        f"An epoch on {record['documents']:,} generated documents with {record['vocabulary']:,} "
        f"features takes {seconds(record['seconds'])}, and {size(beyond)} beyond their "
        f"{size(record['matrix_bytes'])} matrix."
    )
    return _with_hardware(text, record)


def plugins(record: Record) -> str:
    def ratio(idea: float, relative: float) -> str:
        return f"{idea / relative:.1f}"

    rows = [
        {
            "Idea / relative": name,
            "Training": ratio(*run["train_seconds"]),
            "Prediction": ratio(*run["predict_seconds"]),
        }
        for name, run in record["ideas"].items()
    ]
    return _with_hardware(table(rows), record)


def memory(record: Record) -> str:
    shape = f"{record['rows']:,}×{record['columns']} table"
    return table(
        [
            {shape: kind, "Size": size(run["table_bytes"]), "Peak": size(run["peak_bytes"])}
            for kind, run in record["tables"].items()
        ]
    )


def streaming(record: Record) -> str:
    rows = [
        {
            f"{size(record['file_bytes'])} file": name,
            "Peak": size(run["peak_bytes"]),
            "Epoch": seconds(run["fit_seconds"]),
        }
        for name, run in record["sources"].items()
    ]
    return _with_hardware(table(rows), record)


def cluster(record: Record) -> str:
    heads = "No cluster", "One worker", "Two"
    rows = [
        {f"{record['rows']:,} rows": name}
        | dict(zip(heads, map(seconds, run["seconds_by_workers"]), strict=True))
        | {"Accuracy": f"{run['accuracy']:.1%}"}
        for name, run in record["workloads"].items()
    ]
    text = (
        f"{table(rows)}\n\nAdding up a batch's votes costs {seconds(record['commit_seconds'])}, "
        f"and a checkpoint {seconds(record['checkpoint_seconds'])}."
    )
    return _with_hardware(text, record)


def torch_modules(record: Record) -> str:
    ours, theirs = (record["update_seconds"][name] for name in ("tmkit", "torchtsetlin"))
    text = (
        f"On weighted MNIST, `update` takes {seconds(ours)} for a batch of {record['batch_size']}. "
        f"From the same state, torchtsetlin {record['peer_version']} takes {seconds(theirs)}, "
        f"{digits(theirs / ours)} times as long."
    )
    return _with_hardware(text, record)


def export(record: Record) -> str:
    heads = {"Model file": "tmk", "Flash": "flash", "Stack": "stack", "ONNX": "onnx"}
    rows = [
        {"Model": name + (f" ({run['test_accuracy']:.1%})" if run["test_accuracy"] else "")}
        | {head: size(run["bytes"][key]) for head, key in heads.items()}
        for name, run in record["models"].items()
    ]
    return f"{table(rows)}\n\nCompiled by {record['compiler']}."


def instructions(record: Record) -> str:
    rows = [
        {
            "Model": BENCHMARKS[name].title
            + ("" if run["data"] == "MNIST" else ", generated data"),
            "Batch": str(run["batch_size"]),
            f"Instructions, Triton {record['triton']}": (
                f"{run['kernels']['total']['instructions'] / 1e6:.1f} million"
            ),
        }
        for name, run in record["workloads"].items()
    ]
    return table(rows)
