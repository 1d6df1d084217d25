"""ConceptNet's own forms: its five-column dump, its addresses and its spelling of relations."""

import re
from collections.abc import Iterator
from pathlib import Path

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from ..data.files import open_bytes
from ..storage import progress
from .relations import GROUP_OF

_ADDRESS = r"^/c/[^/]+/[^/]"
_JOINED_ADDRESSES = r"\+/c/[a-z]+/|^/c/[a-z]+/.*\+[a-z]+:"  # CSKG's, but not /c/en/c++
# ConceptNet's relations outside the 17 groups, which a user expects to lose.
_LEFT_OUT = re.compile(
    "DerivedFrom|EtymologicallyDerivedFrom|EtymologicallyRelatedTo|ExternalURL|FormOf|NotHasProperty"
    "|NotUsedFor|ObstructedBy|SymbolOf|dbpedia/.*"
)


def is_dump(path: Path) -> bool:
    with open_bytes(path) as file:
        return file.read(100).decode("utf-8-sig", "ignore").lstrip().startswith("/a/[")


def dump_blocks(path: Path) -> Iterator[pa.Table]:
    """Stream the dump, keeping only its English rows: about a tenth of them."""
    try:
        with (
            pa.OSFile(str(path)) as file,
            progress(total=file.size(), desc=path.name, unit_scale=True) as bar,
        ):
            blocks = pa.csv.open_csv(
                pa.input_stream(file, compression={".gz": "gzip", ".bz2": "bz2"}.get(path.suffix.lower())),
                pa.csv.ReadOptions(
                    column_names=["uri", "relation", "head", "tail", "json"], block_size=1 << 22
                ),
                pa.csv.ParseOptions(delimiter="\t", quote_char=False),
                pa.csv.ConvertOptions(include_columns=["head", "relation", "tail", "json"], check_utf8=False),
            )
            for block in blocks:
                block = block.filter(pc.and_(_is_english(block["head"]), _is_english(block["tail"])))
                weight = pc.extract_regex(block["json"], r'"weight": ?(?P<weight>[-+.\deE]+)').flatten()[0]
                yield pa.table(block.drop_columns("json").append_column("weight", weight.cast(pa.float64())))
                bar.update(file.tell() - bar.n)
    except (OSError, pa.ArrowInvalid) as error:
        raise ValueError(
            f"cut off or malformed: {str(error).strip()}. Each row of ConceptNet's dump has five cells."
        ) from error


def _is_english(names: pa.Array) -> pa.Array:
    return pc.starts_with(names, "/c/en/")


def without_addresses(triples: pa.Table, notes: list[str]) -> pa.Table:
    """Turn addresses into words, and keep only ConceptNet's English triples of the 17 groups.

    Each name is judged alone, so that a row in plain words can stand among ConceptNet's.
    """
    relation = triples["relation"]
    is_address = {end: pc.match_substring_regex(triples[end], _ADDRESS) for end in ("head", "tail")}
    has_address = pc.or_(*is_address.values())
    if not pc.any(has_address).as_py():
        return triples

    is_unknown = pc.and_(pc.and_(*is_address.values()), pc.invert(pc.is_in(relation, pa.array(GROUP_OF))))
    left_out = list(filter(_LEFT_OUT.fullmatch, pc.unique(relation).to_pylist()))
    is_left_out = pc.and_(has_address, pc.is_in(relation, pa.array(left_out, pa.string())))
    if unknown := pc.unique(relation.filter(pc.and_not(is_unknown, is_left_out))).to_pylist():
        notes.append(
            f"triples between two ConceptNet addresses were left out for their relation: "
            f"{', '.join(unknown[:5])}. To keep them, write their names in plain words."
        )
    is_dropped = pc.or_(is_unknown, is_left_out)
    for index, end in ((0, "head"), (2, "tail")):
        _refuse_joined(triples[end])
        is_dropped = pc.or_(is_dropped, pc.and_not(is_address[end], _is_english(triples[end])))
        triples = triples.set_column(index, end, _terms(triples[end], is_address[end]))
    return triples.filter(pc.invert(is_dropped))


def _terms(names: pa.ChunkedArray, is_address: pa.ChunkedArray) -> pa.ChunkedArray:
    """The term of /c/en/ice_cream/n/wn/food is "ice cream"."""
    parts = pc.split_pattern(pc.if_else(is_address, names, None), "/", max_splits=4)
    return pc.coalesce(pc.replace_substring(pc.list_element(parts, 3), "_", " "), names)


def _refuse_joined(names: pa.ChunkedArray) -> None:
    with_plus = names.filter(pc.match_substring(names, "+"))
    if joined := with_plus.filter(pc.match_substring_regex(with_plus, _JOINED_ADDRESSES))[:1].to_pylist():
        raise ValueError(
            f"the name {joined[0]!r} joins several identifiers. Write names in plain words, or pick the "
            'columns that have them with columns={"head": ..., "relation": ..., "tail": ...}.'
        )


def with_conceptnet_spelling(triples: pa.Table) -> pa.Table:
    """ConceptNet's files write AtLocation as "/r/AtLocation", and QA-GNN's as "atlocation"."""
    written = pc.unique(triples["relation"])
    names = [name.removeprefix("/r/") for name in written.to_pylist()]
    spelling = {name.lower(): name for name in GROUP_OF}
    respelled = [spelling.get(name.lower(), name) for name in names]
    # Only words that are run together are a sign: a graph with "causes" alone keeps its own word.
    if any(old != new and not new.istitle() for old, new in zip(names, respelled, strict=True)):
        names = respelled
    relations = pa.array(names, pa.string()).take(pc.index_in(triples["relation"], written))
    return triples.set_column(1, "relation", relations)
