"""Lesson files that are past a limit."""

from gymnasium import spaces

START = "actions: [a]\n"
WALKER_ACTIONS = spaces.MultiDiscrete([3, 21, 21, 21, 21])


def entries(template: str, count: int) -> str:
    return "".join(template.replace("#", str(index)) for index in range(count))


def past_the_limits() -> dict[str, tuple[str, str]]:
    """Each file's text, and what its refusal says."""
    doubling = "".join(f"a{n + 1}: &a{n + 1} [*a{n}, *a{n}, *a{n}, *a{n}]\n" for n in range(30))
    deepening = "".join(f"a{n + 1}: &a{n + 1} [[[[[*a{n}]]]]]\n" for n in range(60))
    signal = START + "signals:\n  x: "
    rules = "rules:\n" + entries("- {when: steps > #, forbid: {a: 0}}\n", 300)
    return {
        "file size": (START + "# padding\n" * 1_000_000, "limit of 256 KiB"),
        "nesting": ("a: " + "[" * 200_000, "limit of 20 levels"),
        "nesting by aliases": ("a0: &a0 1\n" + deepening, "limit of 20 levels"),
        "aliases": ("a: &a 1\nb:\n" + "- *a\n" * 1001, "limit of 1000"),
        "alias bomb": ("a0: &a0 1\n" + doubling, "limit of 20,000"),
        "text by aliases": (f"a: &a {'x' * 100_000}\nb:\n" + "- *a\n" * 900, "limit of 256 KiB"),
        "values": ("a: [" + "1," * 100_000 + "]", "limit of 20,000"),
        "expression length": (signal + "1+" * 100_000 + "1", "limit of 1000 characters"),
        "expression depth": (signal + "-" * 900 + "steps", "limit of 50 operations"),
        "phases": (START + "phases:\n" + entries("  p#:\n", 19_000), "limit of 200"),
        "rules times phases": (START + "phases:\n" + entries("  p#:\n", 200) + rules, "limit of 1024 KiB"),
    }
