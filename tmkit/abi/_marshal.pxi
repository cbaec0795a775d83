# Turns records into the ABI's structs, checking every size and index on the way.
# A struct borrows its arrays from `loans`, a list that the caller keeps until the call returns.

cdef int require(bint holds, str what) except -1:
    if not holds:
        raise ValueError(f"A bank was given {what}.")
    return 0


cdef int64_t whole(value, low, high, str what) except? -1:
    """An integer within bounds. A plain conversion would cut 0.5 down to 0 after the check."""
    require(low <= operator.index(value) <= high, f"{what} out of range")
    return value


cdef void *address(array) except? NULL:
    cdef Py_buffer view
    if array is None:
        return NULL
    PyObject_GetBuffer(array, &view, PyBUF_C_CONTIGUOUS)
    cdef void *data = view.buf
    PyBuffer_Release(&view)
    return data


cdef void *lend(list loans, values, dtype, tuple shape, str name, bounds=None) except? NULL:
    """The address of `values` as a dense array, which `loans` keeps alive through the call."""
    if values is None:
        raise ValueError(f"A bank was given no {name}.")
    array = np.asarray(values)
    if array.shape != shape:
        raise ValueError(f"A bank was given {name} of shape {array.shape} instead of {shape}.")
    if bounds and array.size and not (bounds[0] <= array.min() and array.max() <= bounds[1]):
        raise ValueError(f"A bank was given {name} outside {bounds[0]}..{bounds[1]}.")
    array = np.ascontiguousarray(array, dtype)
    if not array.flags.aligned:
        array = array.copy()
    loans.append(array)
    return address(array)


cdef uint8_t *lend_flags(list loans, flags, tuple shape, str name) except? NULL:
    return NULL if flags is None else <uint8_t *>lend(loans, flags, np.bool_, shape, name)


cdef void *in_place(array, dtype, tuple shape, str name) except? NULL:
    """The address of an array that the backend writes to."""
    if not (
        isinstance(array, np.ndarray)
        and array.dtype == dtype
        and array.shape == shape
        and array.flags.carray
    ):
        raise ValueError(f"A bank needs {name} as a writable, dense {np.dtype(dtype)} {shape}.")
    return address(array)


cdef uint64_t *to_bits(bits, n_rows, n_bits, list loans) except? NULL:
    require(bits.n_bits == n_bits, "rows with another number of bits")
    return <uint64_t *>lend(loans, bits.words, np.uint64, (n_rows, (n_bits + 63) // 64), "packed bits")


cdef int64_t *to_starts(starts, int64_t n_groups, int64_t total, list loans) except NULL:
    require(n_groups >= 0, "no group starts")
    cdef int64_t *out = <int64_t *>lend(loans, starts, np.int64, (n_groups + 1,), "group starts")
    require(out[0] == 0 and out[n_groups] == total, "groups that miss some sites")
    cdef int64_t i
    for i in range(n_groups):
        require(out[i] <= out[i + 1], "groups out of order")
    return out


cdef struct feature_lists:
    int64_t *starts
    int32_t *features


cdef feature_lists to_lists(bits, rows, int64_t n_features, list loans) except *:
    """Only `rows` are checked, so that a call costs no more for being part of a large matrix."""
    bits = SparseBits.of(bits)
    require(bits.n_bits == n_features, "rows with another number of bits")
    cdef int64_t n_rows = len(bits), total = len(bits.features), n = len(rows), i, at, first, end
    cdef feature_lists out = feature_lists(
        <int64_t *>lend(loans, bits.starts, np.int64, (n_rows + 1,), "feature starts"),
        <int32_t *>lend(loans, bits.features, np.int32, (total,), "features"),
    )
    if isinstance(rows, range):
        require(rows.stop <= n_rows, "a range of rows out of bounds")
        rows = np.arange(rows.start, rows.stop)
    cdef int64_t *row = <int64_t *>lend(loans, rows, np.int64, (n,), "rows", (0, n_rows - 1))
    cdef bint valid = True
    for i in range(n):
        first, end = out.starts[row[i]], out.starts[row[i] + 1]
        require(0 <= first <= end <= total, "feature starts out of order")
        if first < end:
            valid &= 0 <= out.features[first] and out.features[end - 1] < n_features
        for at in range(first + 1, end):
            valid &= out.features[at - 1] < out.features[at]
    require(valid, "features out of order or range")
    return out


cdef tmkit_sites to_sites(sites, int64_t n_features, bint sparse, list loans) except *:
    cdef int64_t n_sites = len(sites.bits), n_groups = len(sites.group_starts) - 1
    cdef int64_t *starts = to_starts(sites.group_starts, n_groups, n_sites, loans)
    cdef uint64_t *bits = NULL
    cdef feature_lists lists = feature_lists(NULL, NULL)
    if sparse:
        lists = to_lists(sites.bits, range(n_sites), n_features, loans)
    else:
        bits = to_bits(sites.bits, n_sites, n_features, loans)
    return tmkit_sites(
        sizeof(tmkit_sites), n_sites, n_groups, bits, starts, lists.starts, lists.features
    )


cdef const char *to_name(name, list loans) except NULL:
    cdef bytes encoded = str.encode(name)
    loans.append(encoded)
    return encoded


cdef void *zeroed(size_t n_bytes, list loans) except NULL:
    loans.append(np.zeros(n_bytes // 8 + 1, np.uint64))
    return address(loans[-1])


cdef tmkit_setting *to_settings(settings, list loans) except NULL:
    cdef list items = list(settings.items())
    cdef tmkit_setting *out = <tmkit_setting *>zeroed((len(items) + 1) * sizeof(tmkit_setting), loans)
    for i, (name, value) in enumerate(items):
        out[i] = tmkit_setting(to_name(name, loans), whole(value, -2**63, 2**63 - 1, name))
    return out


cdef tmkit_array *to_arrays(dict specs, state, list loans, bint check_values) except NULL:
    cdef tmkit_array *out = <tmkit_array *>zeroed((len(specs) + 1) * sizeof(tmkit_array), loans)
    for i, (name, spec) in enumerate(specs.items()):
        bounds = spec.bounds if check_values else None
        out[i].data = lend(loans, state[name], spec.dtype, tuple(spec.shape), name, bounds)
        out[i].n_bytes = loans[-1].nbytes
        out[i].name = to_name(name, loans)
    return out


cdef struct geometry_structs:
    tmkit_geometry geometry
    tmkit_window window
    tmkit_graphs graphs
    tmkit_gather gather


cdef bint to_geometry(
    geometry, int64_t n_clauses, int64_t n_features, geometry_structs *out, list loans
) except -1:
    """False if the ABI has no form for it."""
    memset(out, 0, sizeof(geometry_structs))
    cdef tmkit_geometry *c = &out.geometry
    c.size = sizeof(tmkit_geometry)
    if type(geometry) not in (FlatGeometry, WindowGeometry, GraphGeometry, GatherGeometry):
        return False
    cdef int64_t n_rows = len(geometry.bits), n_bits = n_features
    c.kind, c.n_examples = TMKIT_GEOMETRY_FLAT, n_rows
    if type(geometry) is WindowGeometry:
        n_bits = fill_window(geometry.window, n_features, &out.window)
        c.kind, c.window = TMKIT_GEOMETRY_PATCHES, &out.window
        if geometry.dense:
            c.kind, c.n_examples = TMKIT_GEOMETRY_PIXELS, len(geometry.bits) * math.prod(geometry.window.grid)
    elif type(geometry) is GraphGeometry:
        c.kind, c.graphs, c.n_examples = TMKIT_GEOMETRY_GRAPHS, &out.graphs, len(geometry.node_starts) - 1
        n_bits = fill_graphs(geometry, c.n_examples, n_rows, n_clauses, n_features, &out.graphs, loans)
    elif type(geometry) is GatherGeometry:
        n_bits = whole(geometry.bits.n_bits, 1, 2**31 - 1, "a row's bit count")
        shape = whole(len(geometry.table), 1, MAX_INPUT_BITS, "a site count"), n_features
        c.kind, c.gather = TMKIT_GEOMETRY_GATHER, &out.gather
        out.gather = tmkit_gather(
            sizeof(tmkit_gather), n_bits, shape[0],
            <int32_t *>lend(loans, geometry.table, np.int32, shape, "a site table", (TMKIT_GATHER_OFF, n_bits - 1)),
        )
    c.bits = to_bits(geometry.bits, n_rows, n_bits, loans)
    return True


cdef bint to_sparse_geometry(
    geometry, rows, int64_t n_features, geometry_structs *out, list loans
) except -1:
    memset(out, 0, sizeof(geometry_structs))
    if type(geometry) is not FlatGeometry:
        return False
    cdef feature_lists lists = to_lists(geometry.bits, rows, n_features, loans)
    out.geometry = tmkit_geometry(
        sizeof(tmkit_geometry), TMKIT_GEOMETRY_FLAT, 0, len(geometry.bits), NULL, NULL, NULL,
        lists.starts, lists.features, NULL,
    )
    return True


cdef int64_t fill_window(window, int64_t n_features, tmkit_window *out) except -1:
    """Returns the bits in an image."""
    require(not window.is_dilated, "a dilated window, which needs a table")
    lead = 3 - len(window.shape)
    shape, extent, stride, grid = [
        [1] * lead + list(map(operator.index, sizes))
        for sizes in (window.shape, window.size, window.stride, window.grid)
    ]
    padding, positions = [
        [0] * lead + list(map(operator.index, sizes))
        for sizes in (window.padding, window.position_bits)
    ]
    for sizes in (shape, extent, stride, grid, padding, positions):
        require(len(sizes) == 3 and 0 <= min(sizes) and max(sizes) <= MAX_INPUT_BITS, "a bad window")
    out.size = sizeof(tmkit_window)
    out.channels = whole(window.channels, 1, MAX_INPUT_BITS, "a channel count")
    require(min(shape + extent + stride + grid) > 0, "a window with an empty axis")
    require(all([bits < cells for bits, cells in zip(positions, grid)]), "too many position bits")
    require(
        window.channels * math.prod(extent) + sum(positions) == n_features,
        "a window with another feature count",
    )
    n_bits = window.channels * math.prod(shape)
    require(max(n_bits, math.prod(grid)) <= MAX_INPUT_BITS, "images that are too large")
    out.shape, out.extent, out.stride, out.grid = shape, extent, stride, grid
    out.padding, out.position_bits = padding, positions
    return n_bits


cdef int64_t fill_graphs(
    graphs, int64_t n_graphs, int64_t n_nodes, int64_t n_clauses, int64_t n_features,
    tmkit_graphs *out, list loans,
) except -1:
    """Returns the bits of a node's own features."""
    out.size, out.shared_node_draw = sizeof(tmkit_graphs), bool(graphs.shared_node_draw)
    out.depth = whole(graphs.depth, 1, MAX_FEATURES, "a depth")
    out.message_size = whole(graphs.message_size, 1, MAX_FEATURES, "a message size")
    out.n_node_types = whole(graphs.n_node_types, 1, MAX_CLAUSES, "a node type count")
    n_edges, own_bits = len(graphs.edges), n_features - (out.depth - 1) * out.message_size
    require(own_bits > 0, "inboxes that leave no room for a node's own features")
    out.code_bits = graphs.codes.shape[-1]
    out.codes = <int32_t *>lend(
        loans, graphs.codes, np.int32, (n_clauses, out.code_bits), "codes", (0, out.message_size - 1)
    )
    out.node_types = <int32_t *>lend(
        loans, graphs.node_types, np.int32, (n_nodes,), "node types", (0, out.n_node_types - 1)
    )
    out.node_starts = to_starts(graphs.node_starts, n_graphs, n_nodes, loans)
    out.edge_starts = to_starts(graphs.edge_starts, n_graphs, n_edges, loans)
    out.edges = <int32_t *>lend(loans, graphs.edges, np.int32, (n_edges, 3), "edges")
    cdef int64_t graph, i, size
    cdef const int32_t *edge
    cdef bint valid = True
    for graph in range(n_graphs):
        size = out.node_starts[graph + 1] - out.node_starts[graph]
        valid &= size < 2**31
        for i in range(out.edge_starts[graph], out.edge_starts[graph + 1]):
            edge = out.edges + 3 * i
            valid &= 0 <= edge[0] < size and 0 <= edge[1] < size and edge[2] >= 0
    require(valid, "an edge to a node that does not exist, or of a negative type")
    return own_bits


cdef tmkit_rule to_rule(rule, int64_t n_features, int64_t n_states, list loans) except *:
    ends, chances = [0], []
    for end, chance in rule.forget:
        ends.append(whole(end, ends[-1] + 1, n_features, "a range of forgetting"))
        chances.append(whole(chance, 0, TMKIT_ONE, "a chance of forgetting"))
    require(ends[-1] == n_features, "ranges of forgetting that do not cover the features")
    low, high = rule.low_barrier, rule.high_barrier
    cdef int64_t n_ranges = len(chances)
    cdef int64_t *columns = <int64_t *>lend(
        loans, [ends[1:], chances], np.int64, (2, n_ranges), "ranges"
    )
    return tmkit_rule(
        sizeof(tmkit_rule), n_ranges, columns, columns + n_ranges,
        -1 if rule.budget is None else whole(rule.budget, 0, 2**62, "a budget"),
        bool(rule.hard_budget), bool(rule.boost), NULL,
        low is not None, 0 if low is None else whole(low, 0, n_states - 2, "a barrier"),
        high is not None, 0 if high is None else whole(high, n_states, 2 * n_states - 1, "a barrier"),
        not rule.negated_literals, 0,
    )


cdef tmkit_vote_table to_table(table, int64_t n_clauses, list loans) except *:
    weights, shared = table.weights, bool(table.shared)
    loans.append(weights)
    n_outputs, per_output = weights.shape
    require(
        n_outputs > 0 and per_output * (1 if shared else n_outputs) == n_clauses,
        "weights for another number of clauses",
    )
    return tmkit_vote_table(
        sizeof(tmkit_vote_table), n_outputs, per_output,
        <int32_t *>in_place(weights, np.int32, (n_outputs, per_output), "weights"),
        shared, bool(table.keep_sign), whole(table.max_weight, 1, MAX_WEIGHT, "a weight limit"),
    )


cdef tmkit_teaching to_teaching(teaching, int64_t n_outputs, list loans) except *:
    method = whole(teaching.method, 0, TMKIT_EVERY_CLASS, "a teaching method")
    require(
        method in (TMKIT_EVERY_OUTPUT, TMKIT_REGRESSION) or n_outputs > 1,
        "a teaching method for another number of outputs",
    )
    cdef int32_t *chances = NULL
    if teaching.chances is not None:
        shape = 2, 2, TMKIT_CHANCE_STEPS + 1
        chances = <int32_t *>lend(loans, teaching.chances, np.int32, shape, "chances", (0, TMKIT_ONE))
    cdef int64_t cap = whole(teaching.margin.cap, 1, 2**62, "a margin")
    return tmkit_teaching(
        sizeof(tmkit_teaching), method, 0, cap,
        whole(teaching.margin.reciprocal, 1, (2**62 - 1) // cap, "a margin"),
        whole(teaching.negative_scale, 0, 2**32, "a negative scale"),
        chances,
    )


cdef tmkit_span to_span(
    span, const tmkit_geometry *geometry, int64_t n_outputs, int method, list loans
) except *:
    cdef int64_t n = len(span.rows), width = 1, top = n_outputs - 1
    if method == TMKIT_EVERY_OUTPUT:
        width, top = n_outputs, 1
    elif method == TMKIT_REGRESSION:
        width, top = n_outputs, TMKIT_ONE
    dropout = span.dropout
    return tmkit_span(
        sizeof(tmkit_span), span.seed, span.first_example, n,
        <int64_t *>lend(loans, span.rows, np.int64, (n,), "rows", (0, geometry.n_examples - 1)),
        <int32_t *>lend(loans, span.targets, np.int32, (n, width), "targets", (0, top)),
        lend_flags(loans, span.takes_part, (n,), "participation flags"),
        whole(span.step_size, 1, 2**62 - 1, "a step size"),
        whole(span.commit_size, 1, 2**62 - 1, "a commit size"),
        dropout.round,
        whole(dropout.clause_chance, 0, TMKIT_ONE, "a dropout chance"),
        whole(dropout.literal_chance, 0, TMKIT_ONE, "a dropout chance"),
        bool(dropout.per_step), 0, NULL, 0, 0, NULL, NULL, NULL, NULL, 0,
    )


cdef int32_t *to_hidden(hidden, int64_t n_examples, int64_t n_features, list loans) except? NULL:
    shape, bounds = (n_examples, hidden.shape[-1]), (-1, 2 * n_features - 1)
    return <int32_t *>lend(loans, hidden, np.int32, shape, "hidden literals", bounds)


cdef int add_masks(
    masks, tmkit_span *span, int64_t n_outputs, int64_t n_clauses, int64_t n_features, list loans
) except -1:
    span.taught = lend_flags(loans, masks.taught, (span.n_examples, n_outputs), "taught outputs")
    span.frozen = lend_flags(loans, masks.frozen, (n_clauses,), "frozen clauses")
    if masks.hidden is not None:
        span.hidden = to_hidden(masks.hidden, span.n_examples, n_features, loans)
        span.n_hidden = masks.hidden.shape[-1]
    return 0


cdef int place_shard(
    whole_machine, tmkit_span *span, const tmkit_vote_table *table, int method, list loans
) except -1:
    """`span.all_outputs` is set."""
    last = span.all_outputs - table.n_outputs
    span.first_output = whole(whole_machine.first_output, 0, last, "a first output")
    if whole_machine.votes is not None:
        shape = span.n_examples, span.all_outputs
        span.all_votes = <int64_t *>lend(
            loans, whole_machine.votes, np.int64, shape, "the machine's votes", (-2**62, 2**62)
        )
    return require(
        span.all_votes != NULL or not last or method != TMKIT_FOCUSED_NEGATIVE,
        "focused sampling without the votes of every class",
    )
