"""Which columns are features. The source decides, and any other table is read by the source's format."""

from dataclasses import dataclass, replace

import numpy as np

from uda_core.datasets.names import folded
from uda_core.datasets.tables.columns import Column, Table, label_rank, names_an_id
from uda_core.datasets.tables.format import NO_CHOICES, ColumnFormat
from uda_core.datasets.tables.giveaways import giveaways
from uda_core.errors import InputError, some_of

_ADD_A_HEADER = "add a header, calling any class column `label` and any column of names `id`"
_LONGEST_NAME_WORDS = 4


@dataclass(frozen=True)
class Roles:
    features: list[Column]
    label: Column | None
    ids: Column | None
    by_name: bool = False
    """Whether the features have names that mean something; otherwise only their order does."""
    label_is_guessed: bool = False
    giveaways: tuple[str, ...] = ()
    """The columns that show the label."""

    @property
    def width(self) -> int:
        return sum(column.width for column in self.features)


def own_roles(table: Table) -> Roles:
    """What the table alone suggests."""
    if table.has_header:
        _check_one_label(table)
        return _without_giveaways(_headed_roles(table))
    ids, body = _split_off_ids(table)
    if len(body) < 2 or not body[-1].could_be_classes:
        return Roles(body, None, ids)
    _check_class_is_last(table, body, suspect=any(column.has_fractions for column in body))
    return _without_giveaways(Roles(body[:-1], body[-1], ids, label_is_guessed=True))


def _without_giveaways(roles: Roles) -> Roles:
    """Where columns go by their order, none can be left out, so those are only named."""
    if not roles.label:
        return roles
    names, copies = giveaways(roles.features, roles.label)
    kept = [column for column in roles.features if not (roles.by_name and column in copies)]
    return replace(roles, features=kept, giveaways=tuple(names))


def roles_for(table: Table, wanted: ColumnFormat) -> Roles:
    """The table's version of each of the source's features. No other column is ever one."""
    roles = _headed_roles(table) if table.has_header else _bare_roles(table, wanted)
    if (
        wanted.names
        and table.has_header
        and (roles.by_name or wanted.names[0] in [each.name for each in table.columns])
    ):
        spelt = {folded(column.name): column for column in table.columns}
        exact = {column.name: column for column in table.columns}
        if missing := [repr(name) for name in wanted.names if folded(name) not in spelt]:
            raise InputError(f"{table.path} lacks {len(missing)} of the source's columns: {some_of(missing)}")
        features = [exact.get(name) or spelt[folded(name)] for name in wanted.names]
        roles = Roles(features, None if roles.label in features else roles.label, roles.ids, by_name=True)
    if roles.width != wanted.written_width:
        raise InputError(
            f"{table.path} has {roles.width:,} features; the source has {wanted.written_width:,}"
        )
    return roles


def _check_class_is_last(table: Table, body: list[Column], *, suspect: bool) -> None:
    """Many files without a header start with the class, and their last feature may look like one."""
    first, last = body[0], body[-1]
    if (
        not last.is_text
        and not first.is_prose
        and first.could_be_classes
        and (suspect or len({*first.texts}) <= len({*last.texts}))
    ):
        raise InputError(f"{table.path}: the first column or the last could be the class; {_ADD_A_HEADER}")


def _check_one_label(table: Table) -> None:
    """Refuse a table in which two columns could be the class. A `category` may as well be a feature."""
    labels = _label_columns(table)
    if not labels or "label" in labels[0].name.lower():
        return
    best, *others = labels
    rivals = [
        each for each in others if (label_rank(each.name) or 0) // 2 != (label_rank(best.name) or 0) // 2
    ]
    first, last = table.columns[0], table.columns[-1]
    if best.name.lower() == "category" and best not in (first, last) and last.could_be_classes:
        rivals.append(last)
    if rivals:
        raise InputError(
            f"{table.path}: {best.name!r} or {rivals[0].name!r} could be the class; name it with --label"
        )


def _label_columns(table: Table) -> list[Column]:
    """All that are named like labels, the likeliest first. None, once the user has named the label."""
    if not table.may_guess_label:
        return []
    ranked = {column: rank for column in table.columns if (rank := label_rank(column.name)) is not None}
    has_x = any(column.name.lower() == "x" and column.width == 1 for column in table.columns)
    return [
        column
        for column in sorted(ranked, key=ranked.__getitem__)
        # Beside an `x`, or with fractions, a `y` is a coordinate.
        if column.name.lower() != "y" or not (has_x or column.has_fractions)
    ]


def _headed_roles(table: Table) -> Roles:
    labels = _label_columns(table)
    rest = [each for each in table.columns if each not in (table.label, *labels)]
    ids = [
        column
        for column in rest
        if (names_an_id(column.name) and column.width == 1 and not column.has_fractions)
        or column.counts_rows
        or (
            column is table.columns[0]
            and _holds_names(column, has_others=not all(each.is_text for each in rest))
        )
    ]
    features = [column for column in rest if column not in ids and not column.is_empty]
    label, guessed = table.label, False
    if table.may_guess_label:
        words = [each for each in features if each.is_text and each.could_be_classes and not each.is_prose]
        guessed = not labels and words == features[-1:] and len(features) > (0 if table.images else 1)
        label = features.pop() if guessed else next((each for each in labels if each.width == 1), None)
    names = [column.name for column in features]
    is_array = names == list(map(str, range(len(names)))) or (len(names) == 1 and features[0].width > 1)
    # Of several, a path or a name says more than a row's number.
    naming = sorted(
        (column for column in ids if len(set(column.texts)) > 1 or len(table) == 1), key=_is_numeric
    )
    return Roles(features, label, naming[0] if naming else None, not is_array, guessed)


def _holds_names(column: Column, *, has_others: bool) -> bool:
    """Beside other features, a few words a row are a name. Alone, they are the text to learn from."""
    if not (column.is_text and column.is_distinct):
        return False
    is_short = np.median([len((text or "").split()) for text in column.texts]) <= _LONGEST_NAME_WORDS
    return not column.is_prose or bool(has_others and is_short)


def _is_numeric(column: Column) -> bool:
    return not column.is_text


def _split_off_ids(table: Table) -> tuple[Column | None, list[Column]]:
    first, *rest = table.columns
    if first.is_prose:
        return None, table.columns
    if first.is_text and first.could_be_classes and 2 * len(set(first.texts)) <= len(table):
        raise InputError(
            f"{table.path}: the first column holds text, such as {first.texts[0]!r}; {_ADD_A_HEADER}"
        )
    rises = first.could_be_serial and (np.diff(first.numbers[:, 0]) > 0).all()
    if first.is_text or first.counts_rows or rises:
        return first, rest
    if first.could_be_serial and any(column.has_fractions for column in rest):
        raise InputError(f"{table.path}: the first column could be an id or a feature; {_ADD_A_HEADER}")
    return None, table.columns


def _bare_roles(table: Table, wanted: ColumnFormat) -> Roles:
    """Without a header, a column more than the source has features is the label."""
    width = wanted.written_width
    if wanted.choices != NO_CHOICES and len(table.columns) != width:
        raise InputError(f"{table.path} needs a header, as the source's columns were chosen by name")
    ids, body = _split_off_ids(table)
    if len(body) == width + 1 and (body[-1].is_text or not body[-1].has_fractions):
        _check_class_is_last(table, body, suspect=not body[-1].could_be_classes)
        return Roles(body[:-1], body[-1], ids)
    if len(body) == width and wanted.ends_in_fractions and body[-1].could_be_classes:
        raise InputError(
            f"{table.path} seems to have {width - 1:,} features and a label, and the source has "
            f"{width:,} features; if it does not, {_ADD_A_HEADER}"
        )
    return Roles(body, None, ids)
