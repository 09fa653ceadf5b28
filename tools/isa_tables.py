"""`make tables`: rewrites the parts of the documentation that come from `polaris.isa`.

Each lies between `<!-- polaris.isa: NAME... -->` and `<!-- end -->`, and shows the named records and enums.
"""

import dataclasses
import inspect
import re
from pathlib import Path

from polaris.isa import CONFIGS, Command, Config, Fault, Header, Record, Register, catalog

PAGES = [Path(__file__).parents[1] / "docs" / name for name in ("integration.md", "commands.md")]
SUBJECTS = {subject.__name__: subject for subject in (Config, Register, *catalog.RECORDS, *catalog.ENUMS)}
BLOCK = re.compile(r"(<!-- polaris\.isa: ([\w ]+) -->\n).*?(<!-- end -->)", re.DOTALL)


def table(heads, rows):
    return "\n".join(f"| {' | '.join(map(str, row))} |" for row in (heads, ["---"] * len(heads), *rows))


def member_docs(subject):
    """The strings that follow a class's members in its source."""
    found = re.findall(r'^    (\w+)\b.*\n    """(.*?)"""', inspect.getsource(subject), re.MULTILINE)
    return dict(found)


def fields(record):
    def row(field):
        first = field.offset + Header.WIDTH * issubclass(record, Command)
        is_whole = field.low == 0 and field.high == (1 << field.width) - 1
        limits = "any" if is_whole else f"{field.low:,} to {field.high:,}"
        return f"`{field.name}`", first, field.width, limits, field.doc

    return table(["Field", "First bit", "Bits", "Values", "Meaning"], map(row, record.FIELDS))


def setting(value):
    return str(value).lower() if isinstance(value, bool) else f"{value:,}"


def describe(subject):
    if subject is Config:
        names = [field.name for field in dataclasses.fields(Config)][1:]
        rows = ([f"`{name}`", *(setting(getattr(c, name)) for c in CONFIGS.values())] for name in names)
        return table(["Field", *(f"`{name}`" for name in CONFIGS)], rows)
    if subject is Register:
        rows = ([f"0x{r:04X}", f"`{r.name}`", r.words, r.access, r.doc] for r in Register)
        return table(["Address", "Name", "Words", "Access", "Meaning"], rows)
    if issubclass(subject, Record):
        size = f" ({subject.size_bytes()} bytes)" if issubclass(subject, Command) else ""
        body = fields(subject)
    else:
        size, docs = "", {f.name: f.doc for f in Fault} if subject is Fault else member_docs(subject)
        rows = [[int(value), f"`{name}`", docs.get(name, "")] for name, value in subject.__members__.items()]
        columns = 3 if docs else 2
        body = table(["Value", "Name", "Meaning"][:columns], (row[:columns] for row in rows))
    return "\n\n".join([f"### {subject.__name__}{size}", inspect.cleandoc(subject.__doc__), body])


def refreshed(text):
    def block(match):
        return match[1] + "\n\n".join(describe(SUBJECTS[name]) for name in match[2].split()) + "\n" + match[3]

    return BLOCK.sub(block, text)


if __name__ == "__main__":
    for page in PAGES:
        page.write_text(refreshed(page.read_text()))
