"""onnxruntime works a graph out as the kernel does, NaN included."""

import numpy as np
import pytest

from maskteach.export.runtime import open_session
from maskteach.graph import nodes
from maskteach.graph.onnx_writing import OnnxWriter, batch_of
from maskteach.graph.operations import SUMMARIES, Op
from maskteach.graph.program import Columns, Program

SPECIAL = [0.0, 1.0, -1.0, 2.0, 3.0, -7.0, 0.5, 0.1, 0.3, -2.5, 1e6, 1e-30, 1e300, np.inf, -np.inf, np.nan]
ROUNDED = (Op.ATAN2, Op.EXP, Op.SIN, Op.COS)
"""No two libraries agree on their last digit."""
ENTRY_BY_ENTRY = [op for op in Op if op >= Op.WHERE]


def count_of(op):
    return 3 if op is Op.WHERE else 2 if op <= Op.ATAN2 else 1


def both(given, results, table):
    columns, writer = Columns(), OnnxWriter("x")
    columns.add(given.data, given.width)
    writer.bind(given, "x")
    result = nodes.join(results)
    writer.rename(writer.write(result), "y")
    model = writer.model([batch_of("x", float, [given.width])], [batch_of("y", float, [result.width])])
    [found] = open_session(model.SerializeToString()).run(None, {"x": table})
    return found, Program.reading(columns, [result]).read(table, np.arange(len(table)))


@pytest.mark.parametrize("op", ENTRY_BY_ENTRY, ids=lambda op: op.name)
def test_each_operation_on_awkward_numbers(op):
    count = count_of(op)
    values = [*SPECIAL, -0.0, *np.random.default_rng(0).normal(0, 5, 12)]
    if op in (Op.SIN, Op.COS):
        values.remove(1e300)
    table = np.stack(np.meshgrid(*[values] * count), -1).reshape(-1, count)
    given = nodes.input_node("x", count)
    found, expected = both(given, [nodes.apply(op, *(given[at] for at in range(count)))], table)
    rounding = 2e-15 * (op in ROUNDED)
    np.testing.assert_allclose(found, expected, rtol=rounding, atol=rounding)


def random_node(rng, made):
    def pick(width):
        node = made[rng.integers(len(made)) if rng.random() < 0.6 else 0]  # or NaN would drown all else
        if rng.random() < 0.2:
            return nodes.constant(rng.choice(SPECIAL[:10], rng.choice([1, width])))
        return node[rng.integers(node.width, size=rng.choice([1, width, width]))]

    width, kind = int(rng.choice([1, 2, 3, 20])), rng.random()
    if kind < 0.1:
        return nodes.gather(pick(4), pick(width))
    if kind < 0.2:
        return nodes.summary(SUMMARIES[rng.integers(3)], nodes.widened(pick(width * 9), width * 9), width)
    if kind < 0.25:
        return nodes.join([pick(width), nodes.label("note", pick(2))])
    if kind < 0.3:
        return nodes.where(pick(width) < 3.0, pick(width), nodes.fault("note", pick(width)))
    op = Op(rng.choice([op for op in ENTRY_BY_ENTRY if op not in ROUNDED]))
    return nodes.apply(op, *(pick(width) for _ in range(count_of(op))))


@pytest.mark.parametrize("seed", range(25))
def test_a_random_graph_gives_the_same_numbers(seed):
    rng, made = np.random.default_rng(seed), [nodes.input_node("x", 6)]
    for _ in range(40):
        made.append(random_node(rng, made))
    table = np.where(rng.random((50, 6)) < 0.4, rng.choice(SPECIAL, (50, 6)), rng.normal(1, 2, (50, 6)))
    found, expected = both(made[0], made, table)
    assert np.isnan(expected).any() and np.isfinite(expected).mean() > 0.2
    np.testing.assert_array_equal(found, expected)
