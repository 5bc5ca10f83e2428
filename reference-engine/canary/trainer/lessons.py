"""Reads lessons from the Go generator, and renders them as servers do."""

import json
import random
import subprocess
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import jinja2


@dataclass(frozen=True)
class Dialect:
    template: str
    generator_flags: tuple[str, ...]
    mlx_parser: str  # mlx-lm cannot tell from the template.


HERMES = Dialect((Path(__file__).parent / "template.jinja").read_text(), (), "json_tools")
XML = Dialect((Path(__file__).parent / "hybrid.jinja").read_text(), ("--xml",), "qwen3_coder")


@dataclass
class Example:
    task: str
    prompt: str
    reply: str
    overrun: str


def read(generator: Path, dialect: Dialect, seed: int) -> Iterator[dict[str, Any]]:
    with subprocess.Popen(
        [generator, *dialect.generator_flags, "--seed", str(seed)], stdout=subprocess.PIPE
    ) as process:
        assert process.stdout
        yield from map(json.loads, process.stdout)
    raise RuntimeError(f"{generator} stopped with status {process.returncode}")


class Renderer:
    """Servers re-encode tool definitions, each in its own spacing and key order, so lessons vary in both."""

    def __init__(self, dialect: Dialect, seed: int) -> None:
        self.random = random.Random(seed)
        self.separators = (", ", ": ")
        environment = jinja2.Environment(trim_blocks=True, lstrip_blocks=True)
        environment.filters["tojson"] = lambda value: json.dumps(value, separators=self.separators)
        self.template = environment.from_string(dialect.template)

    def render(self, lesson: dict[str, Any], schemas: float) -> list[Example]:
        """schemas is the share of tools that keep their schema, which is long and holds little to learn."""
        self.separators = self.random.choice([(", ", ": "), (", ", ": "), (",", ":")])
        order = self.random.choice(["given"] * 4 + ["required first"] * 2 + ["sorted"])
        tools = lesson["tools"] or []
        for i, tool in enumerate(tools):
            if self.random.random() > schemas:
                tool = {key: tool["function"][key] for key in ("name", "description")}
            tools[i] = reordered(tool, order)
        examples = []
        for example in lesson["examples"]:
            for message in example["messages"]:
                for call in message.get("tool_calls", []):
                    call["function"]["arguments"] = reordered(json.loads(call["function"]["arguments"]), order)
            prompt = self.template.render(
                messages=example["messages"],
                tools=tools,
                reasoning_effort=example["effort"],
                add_generation_prompt=True,
            )
            examples.append(Example(example["task"], prompt, example["reply"], example["overrun"]))
        return examples


def reordered(value: Any, order: str) -> Any:
    if not isinstance(value, dict) or order == "given":
        return value
    keys = sorted(value) if order == "sorted" else sorted(value, key=lambda key: key == "properties")
    return {key: reordered(value[key], order) for key in keys}
