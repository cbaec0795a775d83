"""Importing this spares Triton's interpreter work that has no effect.

Triton still types, checks and runs every operation. The test of the GPU command does without this.
"""

from dataclasses import replace
from types import SimpleNamespace

import triton.language as tl
from triton.runtime import interpreter

# It works out whether each sum overflows, and then asserts nothing unless it is debugging.
builder = interpreter.interpreter_builder
assert not builder.options.debug
builder.options = replace(builder.options, sanitize_overflow=False)

# Each launch and each call within it patches the language, for a process that might also compile.
patch_language, patched = interpreter._patch_lang, set()


def patch_once(function):
    if function.__module__ not in patched:
        patched.add(function.__module__)
        patch_language(function)
    return SimpleNamespace(restore=lambda: None)


interpreter._patch_lang = patch_once

# Every operation describes the type and shape of its result anew, and those never change.
describe_block, describe_tensor = tl.block_type.__init__, tl.tensor.__init__
blocks, tensors = {}, {}


def known_block(self, element_ty, shape):
    key = element_ty.name, *map(int, shape)
    if key not in blocks:
        describe_block(self, element_ty, shape)
        blocks[key] = vars(self) | {"sizes": key[1:]}
    vars(self).update(blocks[key])


def known_tensor(self, handle, type):
    if type.name not in tensors:
        describe_tensor(self, None, type)
        tensors[type.name] = vars(self).copy()
    vars(self).update(tensors[type.name], handle=handle)


tl.block_type.__init__, tl.tensor.__init__ = known_block, known_tensor

numpy_type, numpy_types = interpreter._get_np_dtype, {}


def known_numpy_type(type):
    if type.name not in numpy_types:
        numpy_types[type.name] = numpy_type(type)
    return numpy_types[type.name]


interpreter._get_np_dtype = known_numpy_type


# Most operands have one shape already, which Triton is slow to find out.
semantic = type(interpreter.interpreter_semantic)
broadcast = semantic.broadcast_impl_value


def broadcast_unless_alike(self, lhs, rhs):
    if lhs.type.is_block() and rhs.type.is_block() and lhs.type.sizes == rhs.type.sizes:
        return lhs, rhs
    return broadcast(self, lhs, rhs)


semantic.broadcast_impl_value = broadcast_unless_alike
