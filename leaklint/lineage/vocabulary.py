"""What the names of tables and columns suggest, for where no flow or configuration says more."""

import re
from functools import lru_cache

_WORD = re.compile(r"[A-Z]+(?![a-z])|[A-Z]?[^\W\dA-Z_]+|\d+")
# `orderdate` and `eventtime`, but not `candidate` or `lifetime`.
_RUN_TOGETHER = re.compile(r"\w{3,}(?:(?<![in])(?<!up)date|timestamp)|\w{3,}(?:ion|ent|art)time")


def _set(text: str) -> frozenset[str]:
    return frozenset(text.split())


_INSTANT = _set("at ts time timestamp datetime dttm tstamp rowtime proctime timestamps em epoch")
_DAY = _set("date dt day ds dates fecha dia datum")
_PERIODS = {"week": 7.0, "month": 30.4375, "mes": 30.4375, "quarter": 91.3125, "year": 365.25}
_NOT_A_TIME = _set(
    "count cnt num n days hours minutes seconds secs ms since per of avg mean total sum is has "
    "spent duration zone flag qtd qtde diff delta elapsed rate ratio type name until between amt"
)
_DURATION = _set("lead wait response travel cycle handling processing resolution play watch on")
_PREDICTION = _set(
    "prediction predict pred snapshot snap cutoff asof reference ref scoring decision anchor "
    "observation obs inference referencia corte safra stichtag"
)
_KNOWN = _set(
    "recorded loaded load ingested ingest ingestion published publish publication inserted insert "
    "known knowledge available availability received arrived arrival synced imported import etl "
    "landed released release reported posted entered revised revision restated vintage system sys "
    "announced filed filing captured processed written uploaded"
)
_CHANGED = _set("created updated modified changed update creation")
_EFFECTIVE = _set("valid effective period event occurred happened observed measured fiscal")
_LATER = _set(
    "delivered shipped closed resolved cancelled canceled returned refunded completed paid repaid "
    "settled finished discharged fulfilled repaired terminated churned defaulted ended solved "
    "cleared sold fixed entregue cancelado pago entregado"
)
_LATER_NOUNS = _set(
    "delivery close resolution cancel cancellation return refund completion settlement discharge"
)
_FORESEEN = _set(
    "due estimated expected scheduled planned promised eta target deadline estimativa prevista "
    "expiry expires expiration maturity"
)
_PLANNED = _FORESEEN | _set("last previous prev prior first")
_BIRTH = _set(
    "birth dob born signup signed sign registered registration joined join hired hire founded "
    "installed install opened open created creation launched launch built enrolled start started "
    "first activated activation onboarded manufactured commissioned cadastro nascimento"
)
_FOLLOW_UP = _set(
    "review rating refund return chargeback complaint feedback dispute cancellation survey "
    "avaliacao reclamacao devolucao resena devolucion"
)
_HISTORY = _set(
    "history hist log event snapshot reading version change update measurement observation "
    "transaction txn scd daily hourly weekly monthly historico"
)
_PART = _set("item line detail lineitem component ingredient position leg part iten")
_DOCUMENT = _set(
    "order basket cart invoice transaction txn receipt session application claim booking shipment "
    "snapshot request quote example sample batch trip visit ticket match game race pedido "
    "fight bout fixture"
)
_STATIC = _set("dim dimension lookup calendar holiday mapping catalog catalogue seed")
_DERIVED = _set(
    "enc encoded encoding te mean avg average rate ratio lag lagged prev previous last prior past "
    "sum total count cnt roll rolling ma std min max cum cumulative hist smoothed smooth oof loo "
    "type name text url group audience selection end start predicted pred woe diff global "
    "tz timezone table schema database currency language path"
)
_OUTCOMES = _set(
    "churn churned fraud fraudulent default defaulted converted outcome clicked readmitted "
    "survived exited attrition lapsed retained"
)
_FLAG = _set("is has did will fl flag in next within d day days ind")
_AHEAD = _set("next future forward fwd ahead tomorrow lead")
_LOAD = _set("loaded load ingested ingest ingestion synced etl landed inserted imported")
_VERSION = (
    *(("valid", "from"), ("valid", "to"), ("effective", "from"), ("effective", "to")),
    *(("is", "current"), ("current", "flag"), ("is", "latest")),
)
_ENTITY = _set(
    "user customer client member account merchant seller vendor supplier store shop product sku "
    "driver rider patient student employee player team device machine vehicle card company branch "
    "category region country city station airport hotel room cliente vendedor usuario produto loja "
    "flat apartment building site seat bed unit floor sensor meter asset plot venue school zone "
    "department dept"
)
_ATTRIBUTES = _set("profile attribute info master metadata demographic spec")
_LOG = _set("history hist log event snapshot reading version change update scd historico")
_PLANS = _set("forecast schedule plan planned calendar holiday promotion promo timetable fixture")
_TOTALS = _set("total summary stat agg aggregate rollup metric count sale usage activity")
_EVENTS = _set(
    "payment purchase sale visit click view login call message email claim fault failure repair "
    "incident alarm alert ride delivery departure arrival flight play stream download search scan "
    "swipe transfer withdrawal deposit charge donation attempt inspection test result admission "
    "appointment encounter activity usage interaction impression lesson rental reservation outage "
    "repayment installment instalment submission post comment bid trade transacao venda pagamento"
)
_END = _set("end horizon outcome label target")
_SPINE = _set("snapshot spine label example cutoff anchor observation cohort safra")
_ISSUED = _set("issued issue generated made run created init initialised initialized")
_UNITS = (
    _set("ms millis s sec seconds secs min mins minutes h hours hrs days weeks months years"),
    _set("mm cm m km metres meters kilometres kilometers ft feet inches miles mi"),
    _set("g grams kg lb lbs pounds oz tonnes"),
    _set("cents pence dollars euros usd eur gbp"),
    _set("c f celsius fahrenheit kelvin"),
    _set("kph kmh mph knots"),
)
_KEY = _set("id identifier key uuid guid sk pk no nbr number code")


@lru_cache(maxsize=8192)
def words(name: str) -> tuple[str, ...]:
    """Split `dtReference` or `as_of_date` into lower-case words; `as of` and `cut off` are one."""
    joined = " ".join(_WORD.findall(name)).lower()
    return tuple(re.sub(r"\b(as|cut) (off?)\b", r"\1\2", joined).split())


@lru_cache(maxsize=8192)
def singular(word: str) -> str:
    if word.endswith("ies"):
        return word[:-3] + "y"
    if word.endswith(("ches", "shes", "sses", "xes")):
        return word[:-2]
    return word[:-1] if word.endswith("s") and not word.endswith(("ss", "us")) else word


@lru_cache(maxsize=4096)
def table_words(table: str) -> tuple[str, ...]:
    """The nouns in a table's or a file's own name, without its schema or folder."""
    name = re.sub(r"(\.(csv|tsv|parquet|jsonl?|feather|pkl|xlsx?|gz))+$", "", table)
    return tuple(singular(word) for word in words(re.split(r"[./\\]", name)[-1]))


@lru_cache(maxsize=8192)
def is_time(column: str) -> bool:
    parts = words(column)
    if not parts or _NOT_A_TIME.intersection(parts) or parts[-1].isdigit():
        return False
    parts = parts[:-1] if parts[-1] in ("utc", "local") and len(parts) > 1 else parts
    first, last = parts[0], parts[-1]
    if last == "time" and first in _DURATION:
        return False
    if last in _INSTANT or last in _DAY or first in ("dt", "date", "fecha", "ts", "dat"):
        return True
    if parts == ("table", "suffix") or _RUN_TOGETHER.fullmatch(last):
        return True
    if first == "data" and len(parts) == 2 and parts[1][-1] in "aom":  # data_pedido, not data_set
        return True
    if last in ("from", "to", "start", "end"):
        return first in (
            "valid",
            "effective",
            "window",
            "period",
            "dbt",
            "system",
            "sys",
            *_PERIODS,
        )
    return (last == "on" and len(parts) > 1) or last in ("cutoff", "asof")


@lru_cache(maxsize=8192)
def is_period(column: str) -> bool:
    """A time, or a calendar unit such as `month` or `season`."""
    parts = words(column)
    periods = ("hour", "period", "season", "bucket", *_PERIODS)
    return is_time(column) or (any(p in periods for p in parts) and "of" not in parts)


@lru_cache(maxsize=8192)
def grain(column: str) -> float:
    """The days that one value of a time column stands for. An instant is 0; unknown is a day."""
    parts = words(column)
    for part in parts:
        if part in _PERIODS:
            return _PERIODS[part]
    if "season" in parts:
        return _PERIODS["year"]
    if "hour" in parts:
        return 1 / 24
    return 0.0 if parts and parts[-1] in _INSTANT else 1.0


@lru_cache(maxsize=8192)
def is_prediction_time(column: str) -> bool:
    parts = words(column)
    if parts in (("asof",), ("cutoff",), ("safra",), ("scored", "at"), ("predicted", "at")):
        return True
    is_edge = bool({"end", "start", "next", "last", "prev", "max", "min"}.intersection(parts))
    is_when = is_time(column) or (bool(parts) and parts[-1] in _PERIODS)
    return bool(_PREDICTION.intersection(parts)) and is_when and not is_edge


def is_moment(name: str) -> bool:
    """A parameter or a column that says when the prediction is made."""
    return name.lower() in ("now", "today") or is_prediction_time(name)


def _time_with(column: str, hints: frozenset[str]) -> bool:
    return bool(hints.intersection(words(column))) and is_time(column)


def is_known_time(column: str) -> bool:
    """When a row arrived, as in `loaded_at`."""
    if _time_with(column, _FORESEEN):
        return False
    return _time_with(column, _KNOWN) or words(column) == ("fivetran", "synced")


def is_issue_time(column: str) -> bool:
    """When a forecast or a plan was made."""
    return is_known_time(column) or _time_with(column, _ISSUED)


def is_change_time(column: str) -> bool:
    """`created_at` and `updated_at`, which may be the event's time or the row's."""
    return _time_with(column, _CHANGED)


def is_update_time(column: str) -> bool:
    return is_change_time(column) and not is_birth_time(column)


def is_effective_time(column: str) -> bool:
    """When a fact was true, as in `valid_from`."""
    return _time_with(column, _EFFECTIVE)


def is_later_time(column: str, *, surely: bool = False) -> bool:
    """A time that is filled in after its row first appears, as in `delivered_at`."""
    hints = _LATER if surely else _LATER | _LATER_NOUNS
    return _time_with(column, hints) and not _PLANNED.intersection(words(column))


def is_birth_time(column: str) -> bool:
    """A time that an entity has once, as in `signup_date`."""
    return _time_with(column, _BIRTH) and "valid" not in words(column)


@lru_cache(maxsize=8192)
def is_key(column: str) -> bool:
    parts = words(column)
    return bool(parts) and (parts[-1] in _KEY or parts[0] == "id")


def may_be_key(column: str) -> bool:
    """Also where the words run together, as in `idfamily`."""
    return is_key(column) or column.lower().startswith("id")


def names_row_of(column: str, table: str) -> bool:
    """Whether this looks like the table's own key, as `product_id` is for `dim_products`."""
    stem = [singular(part) for part in words(column) if part not in _KEY]
    nouns = [noun for noun in table_words(table) if noun not in _STATIC and not noun.isdigit()]
    if not stem:
        return is_key(column)
    is_dependent = bool((_FOLLOW_UP | _PART).intersection(nouns[:-1]))  # `item_pedido`
    return bool(nouns) and nouns[-1] == stem[-1] and not is_dependent


def is_document_key(column: str) -> bool:
    """The key of something that happens at one time, such as an order."""
    return is_key(column) and bool(_DOCUMENT.intersection(words(column)))


def is_part_table(table: str) -> bool:
    return bool(_PART.intersection(table_words(table)))


def is_follow_up_table(table: str) -> bool:
    """Rows that come some time after the thing they refer to, such as reviews."""
    return bool(_FOLLOW_UP.intersection(table_words(table)))


def is_history_table(table: str) -> bool:
    return bool(_HISTORY.intersection(table_words(table)))


def is_event_table(table: str) -> bool:
    """Rows that happen at a time, though the code may name no time for them."""
    nouns = table_words(table)[-1:]
    return any(kind.intersection(nouns) for kind in (_EVENTS, _HISTORY, _DOCUMENT, _FOLLOW_UP))


@lru_cache(maxsize=8192)
def is_spine_table(table: str) -> bool:
    """The entities and times to predict for."""
    return bool(_SPINE.intersection(table_words(table)))


@lru_cache(maxsize=8192)
def is_in_spine(column: str) -> bool:
    return is_key(column) or is_prediction_time(column) or is_label(column) or is_outcome(column)


def repeats_entities(table: str) -> bool:
    nouns = table_words(table)
    is_periodic = bool(nouns) and (nouns[-1] in _DAY or nouns[-1] in _PERIODS)
    return is_periodic or (is_spine_table(table) and "label" not in nouns)


def is_static_table(table: str) -> bool:
    return bool(_STATIC.intersection(table_words(table))) and not is_history_table(table)


@lru_cache(maxsize=8192)
def is_label(column: str) -> bool:
    """`label`, `churn_label` or `target_30d`, but not `target_mean` or `label_date`."""
    parts = words(column)
    if parts == ("y",) or not parts:
        return bool(parts)
    if parts[-1] in ("label", "target"):
        return len(parts) == 1 or not _DERIVED.intersection(parts)
    is_marked = parts[0] in ("label", "target", "will")
    is_when = is_time(column) or (len(parts) == 2 and is_period(column))
    return is_marked and not (_DERIVED.intersection(parts) or is_when or is_key(column))


@lru_cache(maxsize=8192)
def is_outcome(column: str) -> bool:
    """What models usually predict, such as `is_fraud` or `churned_30d`."""
    rest = [word for word in words(column) if not word.isdigit() and word not in _FLAG]
    return len(rest) == 1 and rest[0] in _OUTCOMES


@lru_cache(maxsize=8192)
def is_ahead(column: str) -> bool:
    return bool(_AHEAD.intersection(words(column)))


def is_planned(column: str) -> bool:
    """A time that is known in advance or lies in the past, as in `due_date` or `last_paid_at`."""
    return bool(_PLANNED.intersection(words(column)))


def is_load_time(column: str) -> bool:
    """A time that the warehouse stamps, which is never the event's own."""
    return bool(_LOAD.intersection(words(column))) and is_known_time(column)


def is_end_time(column: str) -> bool:
    return is_later_time(column) or not _END.isdisjoint(words(column))


@lru_cache(maxsize=8192)
def is_version_column(column: str) -> bool:
    return words(column)[-2:] in _VERSION


def is_entity(column: str) -> bool:
    return words(column)[-1:] in [(noun,) for noun in _ENTITY]


def is_entity_table(table: str) -> bool:
    """One row for each person or thing, as in `customers` or `store_profiles`."""
    nouns = table_words(table)
    is_named = bool(nouns) and (nouns[-1] in _ENTITY or nouns[-1] in _ATTRIBUTES)
    return is_named and not is_history_table(table)


def is_log_table(table: str) -> bool:
    return bool(_LOG.intersection(table_words(table)))


def is_planned_table(table: str) -> bool:
    """Rows that are written ahead of the time that they describe."""
    nouns = table_words(table)
    is_tariff = "plan" in nouns[:-1] and nouns[-1] in _LOG  # `plan_changes`
    return bool(_PLANS.intersection(nouns)) and not is_tariff


def differ_in_unit(a: str, b: str) -> bool:
    """As `distance_km` and `distance_miles` do, and `wait_s` and `wait_seconds` do not."""
    (*stem, unit), (*other_stem, other) = words(a) or ("",), words(b) or ("",)
    is_measure = any(unit in kind and other in kind for kind in _UNITS)
    is_spelling = unit[:1] == other[:1] and "ms" not in (unit, other)
    return stem == other_stem and is_measure and not is_spelling


def is_total(column: str) -> bool:
    """`total_rain` and `max_wind`, but not `total_30d`, which has a window of its own."""
    parts = words(column)
    is_summed = not {"total", "sum", "max", "min", "avg", "mean"}.isdisjoint(parts)
    return is_summed and not any(part.isdigit() for part in parts)


def is_totals_table(table: str) -> bool:
    return bool(_TOTALS.intersection(table_words(table)))


@lru_cache(maxsize=8192)
def is_derived(column: str) -> bool:
    """A summary or a lag of something, as in `avg_fraud`."""
    return bool((_DERIVED | _NOT_A_TIME | {"nb"}).intersection(words(column)))


@lru_cache(maxsize=4096)
def is_ordering(column: str) -> bool:
    """A time, a period or a count of them, by which rows can be told early or late."""
    return is_period(column) or bool({"time", "date", "step", "epoch"}.intersection(words(column)))
