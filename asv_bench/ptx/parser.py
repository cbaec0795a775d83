"""Turns the PTX of one kernel into the table that runner.c reads."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

# As `Instruction` in runner.c.
INSTRUCTION = np.dtype(
    [(name, "i8") for name in ("op", "bits", "signed", "to_bits", "to_signed", "guard", "negated")]
    + [("offset", "i8"), ("n_to", "i8"), ("n_from", "i8"), ("to", "i8", 4), ("from", "i8", 5)]
)
# As the first registers in runner.c. `_` takes results that nobody reads.
_SPECIAL = "_", "%tid.x", "%laneid", "%ctaid.x", "%nctaid.x"
# These qualifiers change nothing for a runner that takes one warp at a time.
_IGNORED = re.compile(r"sync|aligned|uni|relaxed|gpu|nc|m8n8|[vx][124]")
_TYPE = re.compile(r"[bsu]\d+|pred")
_NO_RESULT = "st", "stmatrix", "red", "bar", "bra", "ret"


@dataclass(frozen=True)
class Code:
    instructions: np.ndarray
    text: list[str]  # of each instruction
    registers: list[str]  # by number. A literal or a parameter has a register too

    def initial_values(self, parameters: Sequence[int]) -> np.ndarray:
        """A register that is read before it is written holds a value that will show."""
        values = np.full(len(self.registers), 0xA5A5A5A5A5A5A5A5, np.uint64)
        for number, name in enumerate(self.registers):
            if name == "global_smem":  # where shared memory starts
                values[number] = 0
            elif parameter := re.fullmatch(r"\w+_param_(\d+)", name):
                values[number] = parameters[int(parameter[1])] % 2**64
            elif not name.startswith(("%", "_")):
                values[number] = int(name.removesuffix("U"), 0) % 2**64
        return values


def parse(ptx: str, operations: Sequence[str]) -> Code:
    """`operations` are the names that the runner knows, in its order."""
    statements, labels = _statements(ptx)
    registers = {name: number for number, name in enumerate(_SPECIAL)}
    instructions = np.zeros(len(statements), INSTRUCTION)

    def numbers(operands: list[str]) -> list[int]:
        names = re.findall(r"[^\s,{}]+", ",".join(operands))
        if unknown := [n for n in names if n[0] == "%" and "." in n and n not in _SPECIAL]:
            raise NotImplementedError(f"The PTX runner has no register {unknown[0]}.")
        return [registers.setdefault(name, len(registers)) for name in names]

    for row, statement in zip(instructions, statements, strict=True):
        if guard := re.match(r"@(!?)(\S+) ", statement):
            row["negated"], (row["guard"],) = bool(guard[1]), numbers([guard[2]])
            statement = statement[guard.end() :]
        mnemonic, _, rest = statement.partition(" ")
        parts = mnemonic.replace("::cta", "").replace("::entry", "").split(".")
        if types := [_bits_and_sign(part) for part in parts if _TYPE.fullmatch(part)]:
            row["to_bits"], row["to_signed"] = types[0]
            row["bits"], row["signed"] = types[-1]
        parts = [part for part in parts if not (_TYPE.fullmatch(part) or _IGNORED.fullmatch(part))]
        name = "_".join(parts)

        if address := re.search(r"\[ ?([^\s+\]]+) ?(?:\+ ?(-?\d+) ?)?\]", rest):
            rest, row["offset"] = rest.replace(address[0], address[1]), int(address[2] or 0)
        if name == "bra":
            rest, row["offset"] = "", labels[rest]
        operands = re.findall(r"\{.*?\}|[^\s,]+", rest)
        n_results = parts[0] not in _NO_RESULT
        for field, found in ("to", operands[:n_results]), ("from", operands[n_results:]):
            found = numbers(found)
            row[f"n_{field}"], row[field][: len(found)] = len(found), found
        if parts[0] == "red":  # an atomic operation with no result
            name = "_".join(["atom", *parts[1:]])
        elif name == "mov":
            name = "unpack" if row["n_to"] > 1 else "pack" if row["n_from"] > 1 else name
        if name not in operations:
            raise NotImplementedError(f"The PTX runner cannot run `{statement}`.")
        row["op"] = operations.index(name)
    return Code(instructions, statements, list(registers))


def _bits_and_sign(name: str) -> tuple[int, bool]:
    return (1, False) if name == "pred" else (int(name[1:]), name[0] == "s")


def _statements(ptx: str) -> tuple[list[str], dict[str, int]]:
    """The instructions of the entry point, and where each label stands among them."""
    body = re.sub(r"//.*|^\s*\.(loc|file)\s.*", "", ptx, flags=re.MULTILINE)
    body = body[body.index("{", body.index(".entry")) :].partition(".section")[0]
    statements, labels = [], {}
    for piece in body.split(";"):
        statement = " ".join(piece.split())
        while prefix := re.match(r"(?:[{}]|([$\w]+):(?!:)) ?", statement):
            if prefix[1]:
                labels[prefix[1]] = len(statements)
            statement = statement[prefix.end() :]
        if statement and not statement.startswith("."):
            statements.append(statement)
    return statements, labels
