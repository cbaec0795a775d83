"""docs/internals/learning-rules.md in plain Python integers. It shares no code with tmkit."""

import math
from collections import Counter
from fractions import Fraction
from itertools import accumulate

ONE = 2**30


def derive(key, step):
    z = (key + (step + 1) * 0x9E3779B97F4A7C15) % 2**64
    z = (z ^ z >> 30) * 0xBF58476D1CE4E5B9 % 2**64
    z = (z ^ z >> 27) * 0x94D049BB133111EB % 2**64
    return z ^ z >> 31


def stream(*path):
    key = 0
    for step in path:
        key = derive(key, step)
    return key


def salt(i):
    h = ((i & 0xFFFF) + 1) * 0x9E3779B1 % 2**32
    h = (h ^ h >> 15) * 0x85EBCA6B % 2**32
    h = (h ^ h >> 13) * 0xC2B2AE35 % 2**32
    return i ^ (h & 0xFFFF0000)


def word(key, i):
    p = (salt(i) ^ (key & 0xFFFFFFFF)) * ((key >> 32) | 1) % 2**32
    return p ^ p >> 16


def happens(key, i, chance):
    return word(key, i) >> 2 < chance


def literal_hit(key, literal, chance):
    threshold = (chance + (key >> 42)) >> 22
    return (word(key, literal >> 2) >> 8 * (literal & 3) & 0xFF) < threshold


def below(key, bound):
    return (key >> 1) % bound


def permutation(key, n):
    return sorted(range(n), key=lambda i: (derive(key, i) >> n.bit_length(), i))


def chance(p):
    return round(p * ONE)


def level(vote, margin):
    exact = max(Fraction(margin), 1)
    size = min(abs(vote), math.ceil(exact)) * math.ceil(Fraction(2**60) / exact) >> 30
    return min(ONE, size) * (1 if vote > 0 else -1)


class Oracle:
    """Takes a complete config, as `Machine.config` gives it."""

    def __init__(self, config, curve=lambda error, on, type_one: error, hidden=lambda t: set()):
        self.curve, self.hidden = curve, hidden
        self.bank, self.output, self.feedback = (config[s] for s in ("bank", "output", "feedback"))
        self.seed, self.kind = config["seed"], self.output["type"]
        self.t = self.epochs = self.round = 0
        self.boundary, n = self.bank["n_states"], self.bank["n_clauses"]
        ranges = self.output.get("y_range", [])
        self.ranges = ranges if ranges and isinstance(ranges[0], list) else [ranges]
        count = self.output.get("n_classes") or self.output.get("n_outputs") or len(self.ranges)
        self.outputs = range(1 if self.output.get("one_team") else count)
        self.literals = range(2 * config["input"]["n_features"])
        owned = self.kind != "coalesced"
        self.clauses = range(n * len(self.outputs) if owned else n)
        self.voters = [range(k * n, k * n + n) if owned else self.clauses for k in self.outputs]
        self.w = {(k, j): self.first_weight(k, j) for k in self.outputs for j in self.voters[k]}
        self.a = [[self.first_state(j, i) for i in self.literals] for j in self.clauses]

    def first_state(self, j, literal):
        if not self.moves_at_all(literal):
            return 0
        if not happens(stream(self.seed, 15, j), literal, chance(self.bank["literal_sampling"])):
            return self.bank["absorbing_exclude"]
        random = self.bank["init"] == "random"
        return self.boundary - 1 + (random and happens(stream(self.seed, 1, j), literal, ONE // 2))

    def moves_at_all(self, literal):
        return self.bank["negated_literals"] or literal < len(self.literals) // 2

    def tabulated(self, d, on, type_one):
        ratio = self.feedback["type_i_ii_ratio"]
        share, step, part = min(1, ratio if type_one else 1 / ratio), d >> 20, d % 2**20
        low, high = (
            round(self.curve(min(i, 1024) / 1024, on, type_one) * share * 2**20) << 10
            for i in (step, step + 1)
        )
        return low * (2**20 - part) + high * part >> 20

    def first_weight(self, k, j):
        n = self.bank["n_clauses"]
        if self.kind == "class_owned":
            return 1 if j - k * n < math.ceil(n / 2) else -1
        if self.kind == "coalesced":
            return 1 if happens(stream(self.seed, 2, k), j, ONE // 2) else -1
        return 1

    def saved_weights(self):
        if self.kind == "coalesced":
            return [[self.w[k, j] for k in self.outputs] for j in self.clauses]
        return [abs(weight) for weight in self.w.values()]

    def fit(self, x, y, epochs=1, shuffle=True, sample_weight=None):
        rows, size = self.rows(x, y, sample_weight), self.feedback["batch_size"]
        for _ in range(epochs):
            order = range(len(rows))
            if shuffle:
                order = permutation(stream(self.seed, 3, self.epochs), len(rows))
            for first in range(0, len(rows), size):
                self.step([rows[i] for i in order[first : first + size]])
            self.epochs += 1
            self.round += self.feedback["drop_granularity"] == "epoch"

    def update(self, x, y, sample_weight=None):
        return self.step(self.rows(x, y, sample_weight))

    @staticmethod
    def rows(x, y, weights):
        weights = weights or [1] * len(x)
        return list(zip(x, y, [chance(w / max(weights)) for w in weights], strict=True))

    def dropped(self, purpose, indices, option):
        key = stream(self.seed, purpose, self.round)
        return {i for i in indices if happens(key, i, chance(self.feedback[option]))}

    def step(self, rows):
        clauses = self.dropped(10, self.clauses, "drop_clause_p")
        literals = self.dropped(11, self.literals, "drop_literal_p")
        commits = [rows] if self.feedback["mode"] == "batch" else [[row] for row in rows]
        votes = [v for commit in commits for v in self.commit(commit, clauses, literals)]
        self.round += self.feedback["drop_granularity"] == "batch"
        return votes

    def included(self, j):
        return {i for i in self.literals if self.a[j][i] >= self.boundary}

    def lessons(self, votes, y):
        """(output, on, chance) for the current example."""
        levels = [level(vote, self.output["T"]) for vote in votes]
        up, down = [(ONE - v) >> 1 for v in levels], [(ONE + v) >> 1 for v in levels]
        if self.kind == "regression":
            lessons = []
            for k, value in enumerate(y if isinstance(y, list) else [y]):
                if not math.isnan(value):
                    low, high = self.ranges[k]
                    target = chance((min(max(value, low), high) - low) / (high - low))
                    kept = max(1, ONE - chance(self.feedback["drop_clause_p"]))
                    error = (target * kept >> 30) - levels[k]
                    lessons.append((k, error > 0, error**2 >> 30))
            return lessons
        if self.output.get("one_team"):
            return [(0, True, up[0]) if y == 0 else (0, False, down[0])]
        if self.output.get("multi_label"):
            scale = round(self.feedback["negative_scale"] * 2**24)
            return [
                (k, True, up[k]) if y[k] else (k, False, min(ONE, down[k] * scale >> 24))
                for k in self.outputs
                if not math.isnan(y[k])
            ]
        focused = self.feedback["focused_negative_sampling"]
        shares = [0 if k == y else down[k] if focused else 1 for k in self.outputs]
        if not sum(shares):
            return [(y, True, up[y])]
        point = below(stream(self.seed, 5, self.t), sum(shares))
        q = next(k for k, total in enumerate(accumulate(shares)) if total > point)
        return [(y, True, up[y]), (q, False, down[q])]

    def commit(self, rows, dropped_clauses, dropped_literals):
        before, first = [self.included(j) for j in self.clauses], self.t
        budget = self.bank["max_included_literals"] or math.inf
        moves, pushes, tally, all_votes = Counter(), Counter(), Counter(), []
        for x, y, participation in rows:
            values = [*x, *(1 - bit for bit in x)]
            hidden = dropped_literals | self.hidden(self.t)
            shown = [i for i in self.literals if i not in hidden]
            fired = [
                j not in dropped_clauses and all(values[i] for i in before[j] - hidden)
                for j in self.clauses
            ]
            votes = [sum(self.w[k, j] for j in self.voters[k] if fired[j]) for k in self.outputs]
            all_votes.append([votes[0], -votes[0]] if self.output.get("one_team") else votes)
            takes_part = below(stream(self.seed, 4, self.t), ONE) < participation
            for k, on, d in self.lessons(votes, y) if takes_part else []:
                for j in self.voters[k]:
                    type_one, key = on == (self.w[k, j] >= 0), stream(self.seed, 6, self.t, k)
                    left_out = j in dropped_clauses or j in self.feedback["frozen_clauses"]
                    if left_out or not happens(key, j, self.tabulated(d, on, type_one)):
                        continue
                    if type_one:
                        recognises = fired[j] and len(before[j]) <= budget
                        self.type_one(k, j, values, shown, recognises, moves)
                    elif fired[j]:
                        pushes.update((j, i) for i in shown if not values[i])
                    if fired[j]:
                        tally[k, j] += 1 if on else -1
            self.t += 1

        for j in self.clauses:
            low, high = self.bank["absorbing_exclude"], self.bank["absorbing_include"]
            for i in filter(self.moves_at_all, self.literals):
                a = self.a[j][i]
                if (low is not None and a <= low) or (high is not None and a >= high):
                    continue
                a += moves[j, i] + min(pushes[j, i], max(0, self.boundary - a))
                self.a[j][i] = min(high or 2 * self.boundary - 1, max(low or 0, a))
            if self.bank["budget_mode"] == "hard" and budget < math.inf:
                self.repair(j, before[j], budget, stream(self.seed, 9, first, j))
        self.change_weights(tally)
        return all_votes

    def type_one(self, k, j, values, shown, recognises, moves):
        key = stream(self.seed, 7, self.t, k, j)
        for i in shown:
            hit = literal_hit(key, i, chance(1 / self.bank["s"]))
            if recognises and values[i]:
                moves[j, i] += self.bank["boost_true_positive"] or not hit
            else:
                moves[j, i] -= hit

    def repair(self, j, before, budget, key):
        after = self.included(j)
        room = max(0, budget - len(before & after))
        for i in sorted(after - before, key=lambda i: word(key, i))[room:]:
            self.a[j][i] = self.boundary - 1

    def change_weights(self, tally):
        top = self.output["max_weight"] or 2**31 - 1 if self.output.get("weighted", True) else 1
        for cell, change in tally.items():
            low, high = -top, top
            if self.kind != "coalesced":
                low, high = (1, top) if self.w[cell] > 0 else (-top, -1)
            self.w[cell] = min(high, max(low, self.w[cell] + change))
