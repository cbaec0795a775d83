"""The core, and its face: tmkit's other packages import these names, and none of its modules.

Users import from `tmkit`, and plugins from `tmkit.plugin`. docs/internals/architecture.md is the
map.
"""

from tmkit.abi.backends import Backend, ClauseBank, FusedBank, Kernels, ShardBank
from tmkit.abi.contracts import ABI_VERSION
from tmkit.core import draws
from tmkit.core.access import (
    backend_request,
    columns_of,
    expect_columns,
    fit_source,
    has_label_maps,
    held_out_for,
    is_fitted,
    model_of,
    output_labels,
    rebuilt,
    run_of,
    snapshot_of,
    task_of,
    unfolds,
    votes_on,
)
from tmkit.core.backend_choice import BackendRequest, merge_requests, start_backend, why_unavailable
from tmkit.core.clause_model import ClauseModel
from tmkit.core.config import (
    DEFAULT_INPUT,
    Config,
    component_of,
    output_task,
    parse_config,
    parse_options,
)
from tmkit.core.evaluation import CHUNK_CELLS, Evaluation, SiteKeys, SiteMatches
from tmkit.core.first_data import FirstData
from tmkit.core.hooks import hookimpl
from tmkit.core.machine import Machine, build, load, restored
from tmkit.core.model import Layers, Model, create_bank
from tmkit.core.model_file import read_model, write_model
from tmkit.core.protocols import (
    BankKind,
    Commit,
    Examples,
    FeedbackPolicy,
    InputLayer,
    OutputLayer,
    Packer,
    Unfolding,
)
from tmkit.core.reader import Reader
from tmkit.core.registry import get_registry, register_plugin
from tmkit.core.schedule import Learner
