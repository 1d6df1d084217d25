"""Read a graph file into a table of head, relation, tail and weight, with concepts as plain words."""

import csv
import zlib
from itertools import islice
from pathlib import Path
from typing import Any

import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv
import pyarrow.parquet

from ..data.delimited import delimiter_of
from ..data.fields import field_name
from ..storage import progress
from .relations import GROUP_OF

COLUMNS = ["head", "relation", "tail", "weight"]
# In order of preference: beside "subject", "source" is a provenance, and Gephi's "Type" only says "Directed".
_HEADINGS = {
    "head": "head subject headentity entity1 node1 h source start from",
    "relation": "relation predicate relationship relationtype rel r edge edgetype label type",
    "tail": "tail object tailentity entity2 node2 t target end to",
    "weight": "weight",
}
_REMEDY = "Each row needs a head, a relation and a tail, and may have a weight; name them in a header row."


def read_triples(path: Path) -> pa.Table:
    """Read ConceptNet's official dump, delimited text (gzipped or not), or a run's Parquet copy."""
    if path.suffix.lower() in (".xlsx", ".xls", ".ods"):
        raise ValueError(f"{path} is a spreadsheet. Save the graph as CSV.")
    try:
        if path.suffix == ".parquet":
            return pa.parquet.read_table(path, columns=COLUMNS)
        with pa.input_stream(path) as stream:
            opening = stream.read(1 << 16)
        table = _read_dump(path) if opening.startswith(b"/a/[") else _read_delimited(path, opening)
    except UnicodeDecodeError:
        raise ValueError(f"{path} is not UTF-8 text. Save it as UTF-8.") from None
    except (OSError, EOFError, zlib.error, pa.ArrowInvalid, pd.errors.ParserError) as error:
        raise ValueError(f"{path} is cut off or malformed: {str(error).strip()}. {_REMEDY}") from error
    if pc.all(pc.starts_with(table["head"], "/c/")).as_py():
        table = _from_conceptnet_uris(table)
    return table


def _read_dump(path: Path) -> pa.Table:
    """Stream the five-column dump, keeping only its English rows: about a tenth of them."""
    kept = []
    with pa.OSFile(str(path)) as file, progress(total=file.size(), desc=path.name, unit_scale=True) as bar:
        blocks = pa.csv.open_csv(
            pa.input_stream(file, compression="gzip" if path.suffix == ".gz" else None),
            pa.csv.ReadOptions(column_names=["uri", "relation", "head", "tail", "json"], block_size=1 << 22),
            pa.csv.ParseOptions(delimiter="\t", quote_char=False),
            pa.csv.ConvertOptions(include_columns=["head", "relation", "tail", "json"], check_utf8=False),
        )
        for block in blocks:
            block = block.filter(_both_english(block))
            weight = pc.extract_regex(block["json"], r'"weight": ?(?P<weight>[-+.\deE]+)').flatten()[0]
            kept.append(block.drop_columns("json").append_column("weight", weight.cast(pa.float64())))
            bar.update(file.tell() - bar.n)
    return pa.Table.from_batches(kept)


def _both_english(rows: pa.Table | pa.RecordBatch) -> pa.Array:
    return pc.and_(pc.starts_with(rows["head"], "/c/en/"), pc.starts_with(rows["tail"], "/c/en/"))


def _from_conceptnet_uris(table: pa.Table) -> pa.Table:
    """Keep English edges of the 17 groups. The term of /c/en/ice_cream/n/wn/food is "ice cream"."""
    table = table.set_column(1, "relation", pc.replace_substring(table["relation"], "/r/", ""))
    table = table.filter(pc.and_(_both_english(table), pc.is_in(table["relation"], pa.array(GROUP_OF))))
    for end in ("head", "tail"):
        term = pc.list_element(pc.split_pattern(table[end], "/", max_splits=4), 3)
        table = table.set_column(COLUMNS.index(end), end, pc.replace_substring(term, "_", " "))
    return table


def _read_delimited(path: Path, opening: bytes) -> pa.Table:
    lines = opening.decode("utf-8-sig", "ignore").splitlines()
    filled = list(islice(((n, line) for n, line in enumerate(lines) if line.strip(" \t,;")), 50))
    if not filled:
        raise ValueError(f"{path} holds no triples. {_REMEDY}")
    delimiter = delimiter_of([line for _, line in filled])
    quoting: Any = csv.QUOTE_NONE if delimiter == "\t" else csv.QUOTE_MINIMAL  # ConceptNet has bare quotes
    cells = {n: next(csv.reader([line], delimiter=delimiter, quoting=quoting)) for n, line in filled}
    headers = {n: _column_names(row) for n, row in cells.items()}
    header_line = next((n for n, names in headers.items() if set(COLUMNS[:3]) <= set(names)), None)
    # "aspirin,type,drug" is a triple if later rows have that relation too.
    if header_line is None and [n for n in headers if "relation" in headers[n]] == [filled[0][0]]:
        raise ValueError(f"{path}, line {filled[0][0] + 1}: this header lacks a head or a tail. {_REMEDY}")
    names = COLUMNS if header_line is None else headers[header_line]
    width = max(len(names), *map(len, cells.values()))

    rows = pd.read_csv(
        path,
        sep=delimiter,
        quoting=quoting,
        names=range(width),
        dtype=str,
        na_filter=False,  # "null" and "nan" are words
        skip_blank_lines=False,  # so that the index counts lines
        skipinitialspace=True,
        encoding="utf-8-sig",
    ).iloc[header_line or 0 :]
    rows = rows.apply(lambda column: column.str.replace("\xa0", " ").str.strip())
    if quoting == csv.QUOTE_NONE:
        rows = rows.apply(_unquoted)
    if header_line is not None:
        rows = rows[rows.ne(rows.iloc[0]).any(axis=1)]  # joined files repeat their header
    rows = rows[rows.ne("").any(axis=1)]
    _refuse(path, rows.iloc[:, len(names) :].ne("").any(axis=1), f"too many cells. {_REMEDY}")
    frame = pd.DataFrame({name: rows[names.index(name)] if name in names else "" for name in COLUMNS})
    _refuse(path, frame[COLUMNS[:3]].eq("").any(axis=1), f"a cell is missing. {_REMEDY}")
    if header_line is None and frame["relation"].nunique() > frame[["head", "tail"]].nunique().min():
        raise ValueError(
            f"{path} has no header, and its second column does not look like relations. {_REMEDY}"
        )
    frame["weight"] = pd.to_numeric(frame["weight"].replace("", "1"), errors="coerce").astype(float)
    _refuse(path, frame["weight"].isna(), "the weight must be empty or a number such as 1.5.")
    schema = pa.schema([*((name, pa.string()) for name in COLUMNS[:3]), ("weight", pa.float64())])
    return pa.Table.from_pandas(frame, schema, preserve_index=False)


def _column_names(row: list[str]) -> list[str]:
    """Each cell's role, if the row is a header; "" for a cell that has none."""
    cells, names = [field_name(cell) for cell in row], [""] * len(row)
    for role, headings in _HEADINGS.items():
        if heading := next((one for one in headings.split() if one in cells), None):
            names[cells.index(heading)] = role
    return names


def _unquoted(column: pd.Series) -> pd.Series:
    """R and pandas quote cells between tabs too. A quote that encloses no whole cell is an ordinary one."""
    is_quoted = column.str.fullmatch(r'"(?:[^"]|"")*"')
    return column.mask(is_quoted, column[is_quoted].str[1:-1].str.replace('""', '"'))


def _refuse(path: Path, is_bad: pd.Series, problem: str) -> None:
    if is_bad.any():
        raise ValueError(f"{path}, line {is_bad.idxmax() + 1}: {problem}")
