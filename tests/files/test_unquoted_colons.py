"""`module:Name` needs no quotes inside brackets."""

import pytest
import yaml

from maskteach import RunError
from maskteach.files.document import parse


@pytest.mark.parametrize(
    "text",
    [
        "wrappers: [shop:Stock]",
        "wrappers: [ClipAction, my.shop:_Stock, {shop:Größe: {n: 3}}]",
        "{env: shop:Shop-v0, stages: [{lesson: C:\\lessons\\a.yaml}, {lesson: C:/b.yaml}]}  # see:this",
        '{"env":"shop:Shop-v0", "steps":3}',
    ],
)
def test_a_colon_inside_a_value_is_read_as_other_parsers_read_it(text):
    assert parse(text, "my.yaml", RunError)[0] == yaml.safe_load(text)


def test_a_key_without_its_space_is_named():
    with pytest.raises(RunError, match=r"my\.yaml:1: .*space after the colon"):
        parse("ppo: {n_steps:8}", "my.yaml", RunError)
