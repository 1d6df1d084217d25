"""ConceptNet's own forms: its five-column dump and its addresses."""

import re
from pathlib import Path

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from ..data.files import check_limit, open_bytes
from ..progress import progress
from .relations import GROUP_OF, VERBS
from .triples import SCHEMA

_JOINED_ADDRESSES = r"\+/c/[a-z]+/|^/c/[a-z]+/.*\+[a-z]+:"  # CSKG's, but not /c/en/c++
_UNGROUPED = r"^(\w*DerivedFrom|Etymologically.*|ExternalURL|FormOf|Not\w+|ObstructedBy|SymbolOf|dbpedia/.*)$"
_FEWEST_OF_A_COPY = 100_000


def is_dump(file: Path) -> bool:
    with open_bytes(file) as stream:
        return stream.read(100).decode("utf-8-sig", "ignore").lstrip().startswith("/a/[")


def read_dump(file: Path, most: int) -> pa.Table:
    """Stream the dump, keeping only its English rows of the 17 groups: under a tenth of them."""
    grouped = pa.array(f"/r/{relation}" for relation in GROUP_OF)
    kept, count = [SCHEMA.empty_table()], 0
    try:
        with pa.OSFile(str(file)) as raw, progress(total=raw.size(), desc=file.name, unit_scale=True) as bar:
            for block in pa.csv.open_csv(
                pa.input_stream(raw, compression={".gz": "gzip", ".bz2": "bz2"}.get(file.suffix.lower())),
                pa.csv.ReadOptions(
                    column_names=["uri", "relation", "head", "tail", "json"], block_size=1 << 22
                ),
                pa.csv.ParseOptions(delimiter="\t", quote_char=False),
                pa.csv.ConvertOptions(include_columns=["head", "relation", "tail", "json"], check_utf8=False),
            ):
                is_english = pc.and_(_is_english(block["head"]), _is_english(block["tail"]))
                block = block.filter(pc.and_(is_english, pc.is_in(block["relation"], grouped)))
                weight = pc.extract_regex(block["json"], r'"weight": ?(?P<weight>[-+.\deE]+)').flatten()[0]
                kept.append(pa.table([*block.columns[:3], weight.cast(pa.float64())], schema=SCHEMA))
                bar.update(raw.tell() - bar.n)
                check_limit(count := count + len(block), most, "triples")
    except (OSError, pa.ArrowInvalid) as error:
        raise ValueError(f"cut off or malformed ({error}). Download the dump again.") from error
    return pa.concat_tables(kept).combine_chunks()


def _is_english(names: pa.Array) -> pa.Array:
    return pc.starts_with(names, "/c/en/")


def without_addresses(triples: pa.Table, notes: list[str]) -> pa.Table:
    """Turn addresses into words, and leave out those in other languages or with unknown relations."""
    others = [name for name in pc.unique(triples["relation"]).to_pylist() if name not in GROUP_OF]
    is_address = {end: pc.match_substring_regex(triples[end], r"^/c/[^/]+/[^/]") for end in ("head", "tail")}
    is_between_addresses = pc.and_(*is_address.values())
    # A copy of ConceptNet is cut to the 17 groups, as the dump is, and its user expects that.
    is_copy = len(triples) > _FEWEST_OF_A_COPY and all(re.match(_UNGROUPED, name) for name in others)
    is_known = pc.is_in(triples["relation"], pa.array(GROUP_OF if is_copy else VERBS))
    is_left_out = pc.and_not(is_between_addresses, is_known)
    for end in ("head", "tail"):
        names = triples[end]
        with_plus = names.filter(pc.match_substring(names, "+"))
        if joined := with_plus.filter(pc.match_substring_regex(with_plus, _JOINED_ADDRESSES)):
            raise ValueError(f"the name '{joined[0]}' joins several identifiers. Use names in plain words.")
        is_left_out = pc.or_(is_left_out, pc.and_not(is_address[end], _is_english(names)))
        # The term of /c/en/ice_cream/n/wn/food is "ice cream".
        parts = pc.split_pattern(pc.if_else(is_address[end], names, None), "/", max_splits=4)
        terms = pc.replace_substring(pc.list_element(parts, 3), "_", " ")
        triples = triples.set_column(SCHEMA.names.index(end), end, pc.coalesce(terms, names))
    if (count := pc.sum(is_left_out).as_py()) and not is_copy:
        notes.append(
            f"{count:,} of {len(triples):,} rows were left out: their addresses are not English, or their "
            "relations are outside ConceptNet's 17 groups. To keep them, write their names in plain words."
        )
    return triples.filter(pc.invert(is_left_out))
