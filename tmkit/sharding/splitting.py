"""Splits a model into shards that learn to the same bits, and puts it together again."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import pairwise

import numpy as np

from tmkit.abi.records import Method, VoteTable
from tmkit.base.errors import ConfigError
from tmkit.base.types import Array, Integers, State
from tmkit.core import Backend, Config, FusedBank, Layers, Model, create_bank
from tmkit.sharding.bank import WidenedBank
from tmkit.sharding.shard import AddVotes, Shard
from tmkit.sources.resuming import Progress


@dataclass(frozen=True)
class ShardState:
    shard: Shard | None  # None if the machine is not split
    automata: State  # the shard's own
    of_layers: State  # the whole machine's, of which the shard changes only its own weights
    progress: Progress

    def start(self, config: Config, backend: Backend, add_votes: AddVotes | None) -> Model:
        layers = _layers_of(config, self.shard)
        layers.require_room()
        layers.load_state(self.of_layers)
        bank = create_bank(layers.kind, layers.input, backend)
        bank.import_state(self.automata)
        if self.shard:
            bank = WidenedBank(bank, self.shard, layers.output.n_clauses, add_votes)
        fused = bank if isinstance(bank, FusedBank) else None
        return _ShardModel(layers, backend, bank, fused, replace(self.progress))

    @classmethod
    def of(cls, model: Model) -> "ShardState":
        shard = model.bank.shard if isinstance(model.bank, WidenedBank) else None
        return cls(shard, model.automata(), model.layers.state(), replace(model.progress))


class _ShardModel(Model):
    def commit_votes(self, clause_outputs: Array) -> Integers:
        votes, bank = super().commit_votes(clause_outputs), self.bank
        return bank.add_votes(votes) if isinstance(bank, WidenedBank) and bank.add_votes else votes


def _layers_of(config: Config, shard: Shard | None) -> Layers:
    """The bank kind deals with the shard's clauses alone. The other layers stay whole."""
    layers = Layers(config)
    if shard:
        layers.kind = layers.kind.shard(shard.clauses, None if shard.shared else shard.outputs)
        layers.rule = layers.kind.rule(layers.input.part_ends())
    return layers


def plan_shards(layers: Layers, most: int) -> list[Shard]:
    """As even as can be, and none in place of one. A `ConfigError` says what prevents it."""
    if most == 1:
        return []
    layers.input.check_sharding()
    table, output = _table(layers), layers.output
    if table.mirrored:
        raise ConfigError("One team of clauses for two classes is not split.")
    if layers.teaching is None:
        raise ConfigError(
            f"The {layers.policy.name} feedback policy has no `teaching`, so it may read the "
            "outputs of every clause."
        )
    total = output.n_clauses if table.shared else output.n_outputs
    count, each = min(most, total), output.n_clauses // total
    shards = [
        Shard(
            range(output.n_outputs) if table.shared else range(first, end),
            range(first * each, end * each),
            table.shared,
        )
        for first, end in pairwise(total * number // count for number in range(count + 1))
    ]
    _layers_of(layers.config, shards[0])  # the bank kind may refuse
    return shards if count > 1 else []


def share_votes(layers: Layers, shards: Sequence[Shard]) -> bool:
    """Whether a shard's lessons depend on the votes of the others."""
    focused = layers.teaching is not None and layers.teaching.method == Method.FOCUSED_NEGATIVE
    return bool(shards) and (shards[0].shared or focused)


def split(model: Model, shards: Sequence[Shard]) -> list[ShardState]:
    whole, by_output = ShardState.of(model), model.layers.kind.arrays_by_output

    def automata(shard: Shard) -> State:
        return {
            name: array[shard.output_rows if name in by_output else shard.clause_rows]
            for name, array in whole.automata.items()
        }

    return [replace(whole, shard=shard, automata=automata(shard)) for shard in shards] or [whole]


def merge(model: Model, parts: Sequence[ShardState]) -> None:
    """Take on what the shards, given in order, have learned."""
    layers = model.layers
    automata = {
        name: np.concatenate([p.automata[name] for p in parts]) for name in parts[0].automata
    }
    gathered, other = Layers(layers.config), Layers(layers.config)
    gathered.load_state(parts[0].of_layers)
    for part in parts[1:]:
        assert part.shard is not None
        other.load_state(part.of_layers)
        _table(gathered).weights[part.shard.cells] = _table(other).weights[part.shard.cells]
    model.about_to_learn()
    model.bank.import_state(automata)
    layers.load_state(gathered.state())
    model.progress = replace(parts[0].progress)


def _table(layers: Layers) -> VoteTable:
    if (table := layers.output.table()) is None:
        raise ConfigError(
            f"The {layers.output.name} output has no `table`, so its weights cannot be split."
        )
    return table
