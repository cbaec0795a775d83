"""An output over a table: several shares from 0 to 1, each with clauses of its own."""

import numpy as np
from pydantic import Field

import tmkit
from tmkit import plugin
from tmkit.testing import check_layer


class ShareOptions(plugin.TableOptions):
    n_shares: int = Field(2, ge=2)

    fixed = frozenset({"n_shares"})  # it shapes the state, so set_options refuses it


class Shares(plugin.TableOutput):
    name = "shares"
    Options = ShareOptions
    shared, keep_sign = False, True

    @classmethod
    def task(cls, options):
        return "regression"

    @property
    def n_outputs(self):
        return self.options.n_shares

    def reset(self, seed):
        self.weights = np.ones((self.n_outputs, self.clauses_per_output), np.int32)

    def state(self):
        return {"weights": self.weights.copy()}

    def load_state(self, state):
        self.weights = self.checked_weights(state, (self.n_outputs, self.clauses_per_output)).copy()

    def encode_targets(self, y):
        return plugin.to_chance(np.clip(y, 0, 1))

    def predict(self, votes):
        return np.minimum(votes / self.margin, 1)

    def score(self, votes, y):
        return {"mae": float(np.abs(self.predict(votes) - y).mean())}

    def clause_info(self, clause, names):
        return {"verdict": f"more {names[clause // self.clauses_per_output]}"}


if __name__ == "__main__":
    tmkit.register_plugin(Shares)
    x = np.random.default_rng(0).random((200, 6)) < 0.5
    y = np.stack([x[:, :3].mean(axis=1), x[:, 3:].mean(axis=1)], axis=1)
    config = {"bank": {"n_clauses": 20, "s": 3.0}, "output": "shares"}
    machine = tmkit.build(config)
    machine.fit(x, y, epochs=5)
    assert machine.execution.learning.fused
    check_layer(config, x[:12], y[:12], backends=["cpu"], quick=True)
