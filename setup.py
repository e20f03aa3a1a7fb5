"""Packages. Metadata and tool settings are in pyproject.toml."""

from setuptools import find_packages, setup

# These folders stand at the top of the repository, but are installed inside maskteach:
# many users have a callbacks.py or ui.py of their own.
MOVED = ("callbacks", "ui")

in_place = find_packages(
    include=["maskteach", "maskteach.*", "walker_env", "walker_env.*"],
    exclude=[f"maskteach.{name}*" for name in MOVED],
)
moved = {f"maskteach.{name}": name for name in MOVED}
moved |= {f"maskteach.{name}.{sub}": f"{name}/{sub}" for name in MOVED for sub in find_packages(name)}

setup(
    packages=[*in_place, *moved],
    package_dir={"maskteach": "maskteach", "walker_env": "walker_env", **moved},
    package_data={
        "maskteach": ["py.typed", "schemas/*.json"],
        "maskteach.lessons": ["*.yaml", "*/*.yaml", "*/*/*.yaml", "robots/*", "trained/**/*"],
    },
)
