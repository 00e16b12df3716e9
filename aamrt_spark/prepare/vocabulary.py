"""What a column's name says of it: a measure, an id, a code, or a record of the table's loading."""

import re
from typing import Literal

from aamrt_spark.report.words import words_of

CODE_WORDS = {
    "code", "cd", "zip", "zipcode", "postcode", "postal", "postalcode", "plz", "fips", "sku", "upc",
    "ean", "icd", "isbn", "mcc", "naics", "sic",
}  # fmt: skip
NUMBER_WORDS = {"no", "nr", "nbr", "num", "number"}
# Alone or before "number", these name one thing; "store visits" counts something.
THINGS = {
    "account", "agent", "branch", "card", "contract", "county", "customer", "dealer", "department",
    "depot", "dept", "district", "employee", "flight", "invoice", "item", "office", "outlet",
    "phone", "plant", "policy", "product", "region", "route", "shop", "site", "state", "store",
    "supplier", "vendor", "ward", "warehouse", "zone",
}  # fmt: skip
# A name with one of these is that of a measure, whatever else it says.
MEASURES = {
    "age", "amount", "amt", "area", "assets", "avg", "balance", "budget", "by", "bytes", "cc",
    "cents", "cnt", "cost", "count", "days", "distance", "duration", "earnings", "fee", "gb", "gdp",
    "height", "in", "income", "inhabitants", "kg", "km", "length", "limit", "mb", "mean", "miles",
    "minutes", "mm", "n", "of", "per", "pop", "population", "price", "profit", "qty", "quantity",
    "rate", "rent", "revenue", "salary", "sales", "score", "seconds", "size", "spend", "sqft",
    "sum", "total", "turnover", "usd", "value", "volume", "wage", "weight", "year", "years",
}  # fmt: skip

_PHONES = {"phone", "telephone", "tel", "mobile", "cell", "cellphone", "fax", "msisdn"}
# Alone, each of these may as well be an amount or a length.
_SIZED = {
    "booking", "claim", "coupon", "date", "loan", "lot", "meter", "part", "payment", "receipt",
    "run", "session", "shipment", "subscription", "tax", "ticket", "trans", "transaction", "trip",
    "txn", "visit",
}  # fmt: skip
_NUMBERED = THINGS | _PHONES | _SIZED | {
    "acc", "acct", "application", "article", "batch", "business", "buyer", "campaign", "case",
    "client", "company", "contact", "cust", "device", "doc", "document", "driver", "email", "emp",
    "entity", "event", "guest", "hh", "host", "household", "inv", "job", "lead", "licence",
    "license", "listing", "location", "loyalty", "member", "membership", "merchant", "movie",
    "order", "org", "parcel", "party", "passenger", "passport", "patient", "person", "player", "po",
    "prod", "project", "rec", "record", "ref", "reference", "registration", "reservation",
    "respondent", "roll", "routing", "row", "seller", "seq", "sequence", "serial", "student",
    "subject", "subscriber", "supp", "tenant", "tracking", "user", "vehicle", "visitor",
}  # fmt: skip
# Unlike stores and regions, a few dozen of these make no categories.
_RECORDS = _NUMBERED - THINGS | {"account", "card", "contract", "customer", "invoice", "policy"}
_IDS = {"id", "identifier", "uid", "uuid", "guid"}
_DIGESTS = {"hash", "hashdiff", "hashkey", "checksum", "sha", "crc"}
_SCHEMES = {"ssn", "iban", "imei", "imsi", "iccid", "vin", "npi", "mrn", "duns", "cif", "pan"}
_KEYS = {"key", "sk", "pk", "fk", "hk"}
_KINDS_OF_KEY = {"foreign", "hash", "natural", "primary", "surrogate", "unique"}
_COUNTS = {"count", "cnt", "nunique", "distinct", "per", "avg", "mean", "sum", "has", "is"}
_GLUED = re.compile(
    f"({'|'.join(sorted(_NUMBERED))})({'|'.join(sorted(_IDS | _KEYS | NUMBER_WORDS))}|hash|code)"
)
_ENDS_LIKE_AN_ID = re.compile(
    r"[klm]id|.*(aid|bid|acid|brid|covid|fluid|grid|humid|lipid|[^e]oid|quid|rapid|solid|valid)"
)
_INDEX = re.compile(
    r"(?i)index|idx|row_?num(ber)?|row_?(names?|index|idx)|unnamed: [\d.]+|level_0"
    r"|__index_level_\d+__|__null_dask_index__"
)
_OF_A_LOADER = re.compile(
    r"(?i)_+(fivetran|airbyte|ab|sdc|dlt|hoodie|hevo|peerdb|rivery|cdc|commit|metadata)_.*"
    r"|metadata\$.*|__\$.*|__index_level_\d+__|_(rescued_data|corrupt_record|change_type|file|line)"
    r"|_*(etl|elt)_.*|dbt_(scd_id|valid_from|valid_to|is_deleted)|_*row_?version|systemmodstamp"
    r"|_*((source|src|input)_?file(_?(name|path))?|record_source)"
)
_LOADING = {
    "batch", "dbt", "dw", "dwh", "elt", "etl", "extract", "extracted", "extraction", "imported",
    "ingest", "ingested", "ingestion", "insert", "inserted", "load", "loaded", "loaddate",
    "refreshed", "replicated", "sync", "synced",
}  # fmt: skip
_UPKEEP = {"modified", "updated", "processed", "snapshot", "exported", "record", "row", "sys"}

# From the plainest: `user_id`, `order_no`, `policy_ref` or `ssn`, and `customer`.
Naming = Literal["id", "number", "key", "thing"]


def name_words(name: str) -> list[str]:
    """In lower case, without digits, and parted even in `CLIENTNUM` and `userid`."""
    words: list[str] = []
    for word in re.findall(r"[^\W\d_]+", " ".join(words_of(name)).lower()):
        words += glued.groups() if (glued := _GLUED.fullmatch(word)) else [word]
    return words


def names_a_measure(name: str) -> bool:
    return not MEASURES.isdisjoint(name_words(name))


def names_an_index(name: str) -> bool:
    return bool(_INDEX.fullmatch(name))


def id_naming(name: str) -> Naming | None:
    """How plainly the name is that of an id."""
    if names_an_index(name):
        return "id"
    words = name_words(name)
    if not words or _COUNTS.intersection(words) or (words[0] == "n" and words[-1] == "id"):
        return None
    *_, before, last = ["", *words]
    if last in _IDS or (before in _NUMBERED | _KINDS_OF_KEY and last in _KEYS | _DIGESTS):
        return "id"
    if before in _NUMBERED and last in NUMBER_WORDS and "of" not in words:
        return "number"
    if names_a_measure(name):
        return None
    is_keyed = words[0] in _KEYS - {"key"} and last in _NUMBERED
    if is_keyed or (_IDS.intersection(words) and not last.endswith("s")):  # not `id_checks`
        return "id"
    is_glued = last.endswith("id") and not _ENDS_LIKE_AN_ID.fullmatch(last)
    if is_glued or last in {*_KEYS, *_DIGESTS, *_SCHEMES, *NUMBER_WORDS, "code", "ref"} - {"num"}:
        return "key"
    is_thing = last in _NUMBERED - _SIZED or last.endswith(("num", "number", "key", "code"))
    return "thing" if is_thing or _IDS.intersection(words) else None


def numbers_a_thing(name: str) -> bool:
    """As `store_no` and `zip` do, and `peak_number` does not."""
    *_, before, last = ["", "", *name_words(name)]
    is_code = last in CODE_WORDS and not names_a_measure(name)
    return is_code or (before in _NUMBERED and last in NUMBER_WORDS - {"num"})


def names_a_record(name: str) -> bool:
    return not _RECORDS.isdisjoint(name_words(name))


def names_a_phone(name: str) -> bool:
    return not _PHONES.isdisjoint(name_words(name)[-1:]) and not names_a_measure(name)


def is_a_loaders_own(name: str) -> bool:
    """Whatever such a column holds, a tool added it while copying the table."""
    return bool(_OF_A_LOADER.fullmatch(name))


def names_a_loading(name: str) -> bool:
    """Of a column of times."""
    words = name_words(name)
    is_hidden = name.startswith("_") and words not in ([], ["c"], ["col"])  # `_c3` has no name
    return is_hidden or (not _LOADING.isdisjoint(words) and not names_a_measure(name))


def names_upkeep(name: str) -> bool:
    """Of a column of times, which may date the stored row and not what it describes."""
    return not _UPKEEP.isdisjoint(name_words(name))
