from tmkit.base.types import Array, Flags, Integers

def use_level(wanted: int) -> int: ...
def transposed(rows: Array, n_planes: int) -> Array: ...
def conjunctions(
    features: Array, every_row: Array, starts: Integers, literals: Integers
) -> Array: ...
def needed_literals(
    features: Array, every_row: Array, starts: Integers, literals: Integers, slack: int
) -> Flags: ...
def sums(planes: Array, chosen: Integers, every_row: Array, digits: Array) -> Integers: ...
def pair_sums(planes: Array, chosen: Integers, digits: Array) -> Integers: ...
def weighted_rows(planes: Array, chosen: Integers, weights: Array) -> Array: ...
def descend(
    gram: Array,
    slopes: Array,
    weights: Array,
    rise_price: Array,
    fall_price: Array,
    ridge: float,
    sweeps: int,
    tolerance: float,
) -> None: ...
def descend_lists(
    starts: Integers,
    rows: Array,
    slopes: Array,
    curves: Array,
    weights: Array,
    centres: Array,
    stiffness: Array,
) -> float: ...

LINE: int

def line_sums(rows: Array, table: Array) -> Array: ...
def descend_rows(
    rows: Array,
    labels: Array,
    steps: Array,
    table: Array,
    drift: Array,
    offsets: Array,
    mean_square: float,
    bias_pace: float,
    doubt: float,
    exponentials: Array,
    per_unit: float,
) -> None: ...
