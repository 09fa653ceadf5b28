"""`make tables`: writes `docs/reference.md` from the signatures and docstrings of the public names."""

import ast
import enum
import functools
import inspect
import itertools
import textwrap
from pathlib import Path

import polaris
import polaris.transport

PAGE = Path(__file__).parents[1] / "docs" / "reference.md"
MODULES = polaris, polaris.ops, polaris.transport

_HEAD = """# API reference

`make tables` writes this page from the docstrings. [Python API](api.md), [Models](models.md) and
[Porting from C](porting-from-c.md) explain how the parts go together."""
_WIDTH = 100
_INTERNAL = {
    "Executable": ("compiled", "image", "tail"),
    "Source": ("file", "operators", "read", "translate"),
}
"""These lead into the compiler, which may change from release to release."""


def page():
    parts = [_HEAD]
    for module in MODULES:
        parts += [f"## `{module.__name__}`"]
        for name in sorted(module.__all__, key=str.lower):
            subject = getattr(module, name)
            if inspect.isclass(subject):
                parts += _class(name, subject)
            elif inspect.isfunction(subject):
                parts += [f"### `{name}`", *_function(name, subject)]
    return "\n\n".join(filter(None, parts)) + "\n"


def _definition(subject):
    """Signatures come from the source, where types have the names that they were given."""
    return ast.parse(textwrap.dedent(inspect.getsource(subject))).body[0]


def _function(name, function, *, is_method=False):
    node = _definition(function)
    if is_method:
        del (node.args.posonlyargs or node.args.args)[0]
    result = f" -> {ast.unparse(node.returns)}" if node.returns and function.__name__ != "__init__" else ""
    line = f"{name}({ast.unparse(node.args)}){result}".replace("'", '"')
    # Break only after a comma.
    pieces = textwrap.wrap(
        line.replace(" ", "\0").replace(",\0", ", "),
        _WIDTH,
        subsequent_indent="    ",
        break_long_words=False,
        break_on_hyphens=False,
    )
    code = "\n".join(pieces).replace("\0", " ")
    return [f"```py\n{code}\n```", inspect.getdoc(function)]


def _class(name, subject):
    ours = [base for base in subject.__mro__ if base.__module__.startswith("polaris")]
    parts = [f"### `{name}`", ast.get_docstring(_definition(subject))]
    if issubclass(subject, enum.Enum):
        return [*parts, ", ".join(f"`{key}` = {member.value}" for key, member in subject.__members__.items())]
    if issubclass(subject, Exception):
        return [*parts, "A kind of " + " and ".join(f"`{base.__name__}`" for base in subject.__bases__) + "."]

    hidden = _INTERNAL.get(name, ())
    rows = {
        key: row for base in ours[::-1] for key, *row in _attributes(_definition(base)) if key not in hidden
    }
    methods = []
    members = {key: member for base in reversed(ours) for key, member in vars(base).items()}
    for key, member in members.items():
        if key in hidden or (key.startswith("_") and key not in ("__call__", "__init__")):
            continue
        if isinstance(member, property | functools.cached_property):
            getter = member.fget if isinstance(member, property) else member.func
            rows[key] = ast.unparse(_definition(getter).returns), inspect.getdoc(getter)
        elif key == "__init__":
            if name in ("Context", "Quant"):  # The others are records, or are made by a context.
                parts += _function(name, member, is_method=True)[:1]
        elif inspect.isfunction(function := getattr(member, "__func__", member)):
            methods += _function(f"{name}.{key}", function, is_method=not isinstance(member, staticmethod))
    cells = (
        [f"`{key}`", f"`{kind}`" if kind else "", " ".join((doc or "").split())]
        for key, (kind, doc) in rows.items()
    )
    table = ["| " + " | ".join(cell.replace("|", r"\|") for cell in row) + " |" for row in cells]
    return [
        *parts,
        table and "\n".join(["| Attribute | Type | Meaning |", "| --- | --- | --- |", *table]),
        *methods,
    ]


def _attributes(node):
    """The name, type and docstring of each public one that a class's body annotates."""
    for statement, after in itertools.pairwise([*node.body, None]):
        if isinstance(statement, ast.AnnAssign) and not statement.target.id.startswith("_"):
            is_text = isinstance(after, ast.Expr) and isinstance(after.value, ast.Constant)
            yield statement.target.id, ast.unparse(statement.annotation), after.value.value if is_text else ""


if __name__ == "__main__":
    PAGE.write_text(page(), encoding="utf-8")
