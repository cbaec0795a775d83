"""Tensors are checked and packed by a kernel, and options are checked."""

import pickle
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import torch

import tmkit
import tmkit.torch
from tests.support.triton.guard import checked_device
from tests.support.triton.problems import both, problem
from tmkit.plugin import pack_bits
from tmkit_triton.bits import pack_tensor
from tmkit_triton.device import Limits

BITS = np.random.default_rng(0).random((5, 5, 13)) < 0.5
INTEGERS = [torch.uint8, torch.int8, torch.int16, torch.int32, torch.int64, torch.uint32]
FLOATS = [torch.float16, torch.bfloat16, torch.float32, torch.float64]


@pytest.fixture
def device(monkeypatch):
    return checked_device(monkeypatch, Limits(scratch_bytes=400, narrow_words=8))


@pytest.mark.parametrize("dtype", [torch.bool, *INTEGERS, *FLOATS], ids=str)
def test_packing(dtype, device):
    x = torch.from_numpy(BITS).to(dtype).transpose(1, 2)
    if dtype in FLOATS:
        x = torch.where(x == 0, -0.0, x).requires_grad_()
    packed, expected = pack_tensor(device, x), pack_bits(BITS.transpose(0, 2, 1))
    assert (len(packed), packed.n_bits) == (5, 65)
    np.testing.assert_array_equal(packed.words, expected.words, strict=True)
    np.testing.assert_array_equal(pickle.loads(pickle.dumps(packed)).words, expected.words)
    for rows in (np.array([4, 0, 4]), slice(None, None, -2), slice(2, 1, -1), slice(0, 0)):
        np.testing.assert_array_equal(packed.take(rows).unpack(), expected.take(rows).unpack())
    with pytest.raises(IndexError):
        packed.take(np.array([5]))


@pytest.mark.parametrize(
    ("dtype", "value"),
    [
        (torch.uint8, 255),
        (torch.int8, -128),
        (torch.int64, 2**32),
        (torch.int64, 2**32 + 1),
        (torch.float16, 0.5),
        (torch.bfloat16, -1),
        (torch.float32, float("nan")),
        (torch.float64, 5e-324),
    ],
)
def test_other_values_are_named(dtype, value):
    x = torch.zeros(3, 33, dtype=dtype)
    x[2, 32] = value
    with pytest.raises(tmkit.DataError, match=r"only 0 and 1.*row 2, column 32"):
        tmkit.build({}, "triton").fit(x, [0, 1, 0])


def test_what_the_kernel_cannot_read_is_left_to_the_core(device):
    eye = torch.eye(3)
    for x in (eye.numpy(), eye.to_sparse(), eye[:0], eye.to(torch.complex64), eye.to("meta")):
        assert pack_tensor(device, x) is None


def test_threads_take_turns():
    config, x, y = problem("coalesced", 9, 6, 3, 8)
    machines = [both(config)[0], *both(config)]
    with ThreadPoolExecutor(3) as pool:
        votes = list(pool.map(lambda each: each.fit(x, y) and each.votes(x, True), machines))
    np.testing.assert_array_equal(votes[:2], [votes[2]] * 2)


def test_a_torch_module_learns_the_same_bits(monkeypatch):
    modules = [tmkit.torch.TsetlinMachine(None, 2, 4, 3, 2.0, seed=0) for _ in range(2)]
    for module, backend in zip(modules, ("triton", "cpu"), strict=True):
        monkeypatch.setenv("TMKIT_BACKEND", backend)
        module.update(torch.from_numpy(BITS[0]), torch.tensor([0, 1, 1, 0, 1]))
        assert module.to_machine().config["backend"]["type"] == backend
    assert modules[0].include_count.any()
    assert torch.equal(modules[0].ta_state, modules[1].ta_state)
