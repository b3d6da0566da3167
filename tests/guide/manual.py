"""Read the steps out of a page of the manual, and take them as a reader would.

| in the Markdown | what the reader does |
|---|---|
| a block of `sh` | types each line |
| a block of `yaml FILE` | saves it as that file |
| a block of `yaml into FILE` | sets those keys in that file |
| a table after `<!-- into FILE -->` | types its cells into the rows that its first column names |
| a table after `<!-- from FILE -->` | finds its cells in that file |
| a block of `text` | finds its lines in what the last command printed |
"""

import re
import shlex
import subprocess
import sys
from dataclasses import dataclass, field
from pathlib import Path

import pandas as pd
import yaml

GUIDE = Path(__file__).resolve().parents[2] / "docs" / "guide"
STEP = re.compile(r"(?ms)^```(\w*) ?([^\n]*)\n(.*?)^```$|^<!-- (into|from) (\S+) -->\n+((?:\|[^\n]*\n)+)")


def steps_of(page):
    """(kind, file, text). A block of `sh` gives a step for each line."""
    for found in STEP.finditer((GUIDE / page).read_text(encoding="utf-8")):
        kind, file, text = found.groups()[:3] if found[4] is None else found.groups()[3:]
        yield from ((kind, file, each) for each in (text.splitlines() if kind == "sh" else [text]))


def markdown_table(text):
    header, _, *rows = ([cell.strip(" `") for cell in line.split("|")[1:-1]] for line in text.splitlines())
    return pd.DataFrame(rows, columns=header)


def read_table(path):
    return pd.read_csv(path, sep="\t", dtype=str, keep_default_na=False)


def agrees(quoted, cell):
    if decimal := re.fullmatch(r"\d+\.(\d+)", quoted):
        return f"{float(cell):.{len(decimal[1])}f}" == quoted
    return cell == quoted


@dataclass
class Reader:
    """get_set(name, folder) stands in for `rarecells data`. `flags` are added to each `rarecells run`, and so are
    the `targets` under the name of its folder."""

    folder: Path
    get_set: object
    variables: dict
    flags: list = field(default_factory=list)
    targets: dict = field(default_factory=dict)
    printed: str = ""
    quoted_output: list = field(default_factory=list)
    """Pairs of what the page quotes, and what was printed."""
    quoted_tables: list = field(default_factory=list)

    def follow(self, page):
        for kind, file, text in steps_of(page):
            match kind, file.split():
                case "sh", []:
                    self.type(shlex.split(text, comments=True))
                case "yaml", [name]:
                    (self.folder / name).write_text(text)
                case "yaml", ["into", name]:
                    path = self.folder / name
                    path.write_text(yaml.safe_dump(yaml.safe_load(path.read_text()) | yaml.safe_load(text)))
                case "into", [name]:
                    self.fill_in(self.folder / name, markdown_table(text))
                case "from", [name]:
                    self.quoted_tables.append((markdown_table(text), read_table(self.folder / name)))
                case "text", []:
                    self.quoted_output.append((text, self.printed))
                case "mermaid", []:
                    pass
                case _:
                    raise AssertionError(f"{page} has a block that no test takes: {text}")
        return self

    def misquotations(self):
        """Lines and cells of the page that the run did not give. Numbers may be rounded."""
        wrong = [line for text, got in self.quoted_output for line in text.splitlines() if line not in got.splitlines()]
        for quoted, table in self.quoted_tables:
            rows = table.set_index(key := quoted.columns[0], drop=False)
            for _, row in quoted.iterrows():
                wrong += [(row[key], name) for name in quoted if not agrees(row[name], rows.loc[row[key], name])]
        return wrong

    def type(self, words):
        match words:
            case ["mkdir", name, "&&", "cd", again]:
                (self.folder / name).mkdir()
                self.type(["cd", again])
            case ["cd", name]:
                self.folder = (self.folder / name).resolve(strict=True)
            case ["rarecells", "data", name]:
                self.get_set(name, self.folder / name)
            case ["rarecells", "run", *rest]:
                self.printed = self.rarecells("run", *self.targets.get(self.folder.name, []), *self.flags, *rest)
            case ["rarecells", *rest]:
                self.printed = self.rarecells(*rest)
            case _:
                raise AssertionError(f"No test takes this command: {shlex.join(words)}")

    def rarecells(self, *words):
        command = [sys.executable, "-m", "rarecells.cli", *words]
        done = subprocess.run(command, cwd=self.folder, env=self.variables, capture_output=True, text=True)
        assert done.returncode == 0, done.stderr
        return done.stderr + done.stdout

    def fill_in(self, path, typed):
        table, key = read_table(path), typed.columns[0]
        assert set(typed) <= set(table) and set(typed[key]) <= set(table[key]), f"{path.name} has no such cells."
        table.index, typed.index = table[key].to_numpy(), typed[key].to_numpy()
        table.update(typed)
        table.to_csv(path, sep="\t", index=False)
