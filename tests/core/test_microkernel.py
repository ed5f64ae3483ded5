"""`lint-imports` keeps plugins' modules out of the core, and this keeps their names out."""

import ast
from pathlib import Path

import skyshoal
from skyshoal.registry import Registry


def test_the_core_names_no_backend():
    registry = Registry()
    backends = {*registry.vehicles, *registry.networks}
    strings = {
        node.value
        for file in Path(skyshoal.__file__).parent.rglob("*.py")
        for node in ast.walk(ast.parse(file.read_text()))
        if isinstance(node, ast.Constant)
    }
    assert "static" in backends and "vehicles" in strings
    assert not backends & strings
