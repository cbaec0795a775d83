"""A kind of bank in which Type II moves an automaton by `push` states at once, not by one."""

import numpy as np
from pydantic import Field

import tmkit
from tmkit import plugin
from tmkit.testing import check_layer, check_services


class EagerOptions(plugin.BankOptions):
    push: int = Field(2, ge=1, le=100)


class EagerBank(plugin.ClauseBank):
    def import_state(self, state):
        self.states = state["ta_state"].copy()

    def export_state(self):
        return {"ta_state": self.states.copy()}

    def literals(self, sites):
        bits = sites.bits.unpack()
        return np.hstack([bits, ~bits])

    def evaluate(self, sites, *, learning, dropped_literals=None, features=None, start=None):
        included, false = self.states >= 0, ~self.literals(sites)
        if dropped_literals is not None:
            false &= ~dropped_literals
        matches = ~(included @ false.T)
        fired = matches.T & (learning | included.any(axis=1))
        return plugin.Matches(matches, fired.astype(np.int32))

    def apply(self, sites, feedback, rule):
        true, kind = self.literals(sites)[feedback.site], feedback.kind[:, None]
        literal = np.arange(true.shape[1])
        hit = plugin.draws.literal_hits(feedback.key[:, None], literal, plugin.to_chance(1 / 3))
        type_one = np.where(true & (kind == plugin.Kind.TYPE_IA), 1, -1 * hit)
        type_two = rule["push"] * (~true & (self.states[feedback.clause] < 0))
        moves = np.zeros(self.states.shape, np.int64)
        np.add.at(moves, feedback.clause, np.where(kind == plugin.Kind.TYPE_II, type_two, type_one))
        if feedback.dropped_literals is not None:
            moves[:, feedback.dropped_literals] = 0
        self.states = np.clip(self.states + moves, -128, 127).astype(np.int8)


class EagerKind(plugin.BankKind):
    name = "eager"
    Options = EagerOptions

    def __init__(self, options, n_clauses, n_features, n_outputs):
        self.options, self.shape = options, (n_clauses, 2 * n_features)

    @classmethod
    def check_neighbours(cls, options, input, output, output_options):
        if input.site != "row":
            raise plugin.ConfigError("The eager bank takes one site for each example.")

    @classmethod
    def starting_options(cls, options, problem):
        return problem.usual_options()

    def memory_needed(self):
        return 32 * self.shape[0] * self.shape[1]

    def create(self, backend):
        return EagerBank()

    def initial_state(self, seed):
        return {"ta_state": np.full(self.shape, -1, np.int8)}

    def checked_state(self, state):
        return {"ta_state": plugin.state_array(state, "ta_state", self.shape, (-128, 127), np.int8)}

    def rule(self, part_ends):
        return {"push": self.options.push}

    def included_mask(self, state):
        return state["ta_state"] >= 0


if __name__ == "__main__":
    tmkit.register_plugin(EagerKind)
    x = np.random.default_rng(0).random((200, 6)) < 0.5
    y = x[:, 0] ^ x[:, 1]
    machine = tmkit.build({"bank": {"type": "eager", "n_clauses": 20}})
    machine.fit(x, y, epochs=5)
    assert np.mean(machine.predict(x) == y) > 0.95
    small = {"bank": {"type": "eager", "n_clauses": 4}}
    check_layer(small, backends=["cpu"], quick=True)
    check_services(small)
