"""A machine in parts that learn to the same bits. `tmkit.dask` only carries them about."""

from tmkit.sharding.shard import AddVotes, Shard
from tmkit.sharding.splitting import ShardState, merge, plan_shards, share_votes, split

__all__ = ["AddVotes", "Shard", "ShardState", "merge", "plan_shards", "share_votes", "split"]
