"""Whether the code or the query in a node can change anything. What is not plainly harmless is taken to."""

# ruff: noqa: SIM905
import re

_JS_REACH = re.compile(
    r"\b(?:fetch|eval|Function|import|require)\s*\(|\bimport\s+(?:[\w{},*\s]{1,200}\sfrom\s*)?['\"]"
    r"|\b(?:XMLHttpRequest|WebSocket|axios|globalThis|executeWorkflow|getInputConnectionData)\b"
    r"|\bhelpers\b|\$http\b|\bthis\s*\[|\bprocess\s*[.\[]\w|=\s*(?:fetch|require)\b"
)
_JS_HARMLESS = re.compile(
    r"\brequire\s*\(\s*['\"](?:node:)?"
    r"(?:crypto|crypto-js|url|path|util|buffer|zlib|querystring|lodash|moment|moment-timezone|luxon|uuid|zod|ajv)"
    r"['\"]\s*\)|\bhelpers\.(?:getBinaryDataBuffer|prepareBinaryData|binaryToBuffer|binaryToString|returnJsonArray)\b"
)
_PYTHON_REACH = re.compile(r"(?<![.\w])(?:open|exec|eval)\s*\(|\b(?:__import__|__builtins__|helpers)\b")
_PYTHON_IMPORT = re.compile(r"(?:^|[;:])[ \t]*(?:from[ \t]+([\w.]+)[ \t]+import|import[ \t]+([^\n;#]+))", re.MULTILINE)
_PYTHON_HARMLESS = frozenset(
    """base64 calendar collections copy csv datetime decimal difflib functools hashlib hmac html itertools json math
    operator random re statistics string textwrap time typing unicodedata urllib.parse uuid zoneinfo""".split()
)
_SQL_INERT = re.compile(r"'[^'\\]*'|\"[^\"\\]*\"|`[^`]*`|--\s[^\n]*|/\*(?!!).*?\*/", re.DOTALL)
_SQL_CHANGES = frozenset(
    "alter call copy create delete do drop exec execute grant insert into merge set truncate update upsert".split()
)
_SQL_BEFORE_BRACKET = frozenset(
    """abs all and any array array_agg as avg between by case cast ceil char coalesce concat convert count date
    date_add date_format date_part date_sub date_trunc dateadd datediff decimal dense_rank distinct else exists
    extract filter floor from getdate greatest group_concat having ifnull ilike in isnull join json_agg
    json_build_object jsonb_agg jsonb_build_object lag lateral lead least left length like limit lower max min month
    not now nullif numeric on or over plainto_tsquery rank regexp_replace replace right round row_number row_to_json
    select similarity split_part string_agg substr substring sum then to_char to_date to_timestamp to_tsquery
    to_tsvector top trim ts_rank union unnest upper using values varchar when where year""".split()
)
"""Keywords and built-in functions. Any other function may be the user's own, and write."""
_EXPRESSION = re.compile(r"\{\{.*?\}\}", re.DOTALL)


def script_reaches_out(source: str, *, python: bool) -> bool:
    if not python:
        return bool(_JS_REACH.search(_JS_HARMLESS.sub("", source)))
    modules = {
        module.split()[0]
        for one, several in _PYTHON_IMPORT.findall(source)
        for module in (one or several).split(",")
        if module.strip()
    }
    return bool(_PYTHON_REACH.search(source) or modules - _PYTHON_HARMLESS)


def sql_only_reads(query: str) -> bool:
    """An expression may stand for a value, but not for a statement, nor for bare SQL that a model writes."""
    marked = _EXPRESSION.sub(lambda found: " exec " if "$fromai" in found[0].lower() else " 0 ", query)
    bare = _SQL_INERT.sub(lambda found: " " if found[0][0] in "-/" else " x", marked.removeprefix("=")).lower()
    statements = [statement for statement in bare.split(";") if statement.strip()]
    return (
        bool(statements)
        and all(re.match(r"[\s(]*(?:select|with|show|describe|explain)\b", statement) for statement in statements)
        and not _SQL_CHANGES.intersection(re.findall(r"\w+", bare))
        and _SQL_BEFORE_BRACKET.issuperset(re.findall(r"\b(\w+)\s*\(", bare))
    )


def graphql_only_reads(query: str) -> bool:
    text = _EXPRESSION.sub("0", query).removeprefix("=").lstrip()
    return text.startswith(("query", "{")) and not re.search(r"\bmutation\b|\$fromAI", query, re.IGNORECASE)
