"""One feature name with two definitions, offline and online. It spans the runs of all files."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from functools import lru_cache
from pathlib import PurePosixPath
from typing import NamedTuple

from leaklint.checks.skew.comparison import compare, tables_of
from leaklint.checks.skew.wording import brief, difference
from leaklint.findings import Finding, Step
from leaklint.lineage import vocabulary
from leaklint.lineage.forms import LEAVES, Definition, FeatureSet

RULE = "definition-mismatch"
HELP = "Use one definition on both sides, or make them agree and check them with `leaklint diff`."
MOST_RIVALS = 12
_RESCALING = {"log", "log1p", "log2", "log10", "sqrt", "clip", "+", "-", "*", "/"}


class _Trained(NamedTuple):
    features: FeatureSet
    definition: Definition


def mismatches(sets: Sequence[FeatureSet]) -> Iterator[Finding]:
    online = [each for each in sets if each.side == "online"]
    offline = [each for each in sets if each.side == "offline"]
    trained: dict[str, list[_Trained]] = defaultdict(list)
    for features in offline:
        for definition in features.definitions:
            trained[definition.name.lower()].append(_Trained(features, definition))
    for at, features in enumerate(online):
        if not features.definitions[0].name:
            online[at] = _named_by_position(features, offline)
            yield from _out_of_order(online[at], offline)
            online[at] = _named_by_input(online[at], offline)
        elif _is_lone_input(features) and features.definitions[0].name.lower() not in trained:
            alike = [each for each in offline if _inputs(each) == _inputs(features)]
            online[at] = _named_by_position(features, alike)
    served = {each.name.lower() for features in online for each in features.definitions}
    has_saved = any(each.is_saved for each in offline)
    # A trial call may leave at its default what other calls supply.
    supplied = {d.name for each in online for d in each.definitions if d.form.op != "constant"}
    seen = {
        d
        for each in online
        for d in each.definitions
        if d.form.op == "constant" and d.name in supplied
    }
    for features in online:
        for definition in features.definitions:
            if definition not in seen and _is_feature(definition.name):
                seen.add(definition)
                rivals = _nearest(features, trained.get(definition.name.lower(), ()))
                yield from _compared(features, definition, rivals)
        related = {t.features: None for name in sorted(_names(features)) for t in trained[name]}
        # A model that was only tried out is not the one that serving loads.
        kept = [
            each for each in related if each.is_saved or not (has_saved and each.is_model_input)
        ]
        own = [each for each in offline if each.span == features.fit]
        yield from _unsupplied(features, own or kept, served)


def _is_lone_input(features: FeatureSet) -> bool:
    """A model's only input needs no name."""
    return features.is_model_input and features.is_complete and len(features.definitions) == 1


def _inputs(features: FeatureSet) -> list[set[str]]:
    return [each.form.names(*LEAVES) for each in features.definitions]


def _as_long(online: FeatureSet, offline: list[FeatureSet]) -> list[FeatureSet]:
    models = (each for each in offline if each.is_model_input and each.is_complete)
    return [each for each in models if len(each.definitions) == len(online.definitions)]


def _named_by_position(online: FeatureSet, offline: list[FeatureSet]) -> FeatureSet:
    for model in _as_long(online, offline):
        if all(map(set.intersection, _inputs(model), _inputs(online))):
            pairs = zip(online.definitions, model.definitions, strict=True)
            return replace(online, definitions=tuple(replace(a, name=b.name) for a, b in pairs))
    return online


def _named_by_input(online: FeatureSet, offline: list[FeatureSet]) -> FeatureSet:
    """Where the order is unknown, codes that are made from one column still have its name."""
    models = (each for each in offline if each.span == online.fit)
    trained = {d.name.lower(): d for each in models for d in each.definitions if d.form.op == "map"}

    def named(given: Definition) -> Definition:
        inputs = [name.lower() for name in given.form.names(*LEAVES)]
        twin = trained.get(inputs[0]) if len(inputs) == 1 else None
        if given.name or given.form.op != "map" or twin is None or _texts(given) != _texts(twin):
            return given
        return replace(given, name=twin.name)

    return replace(online, definitions=tuple(map(named, online.definitions)))


def _texts(definition: Definition) -> set[str]:
    return {each.value for each in definition.form.all("constant") if isinstance(each.value, str)}


def _out_of_order(online: FeatureSet, offline: list[FeatureSet]) -> Iterator[Finding]:
    """A list that holds the trained inputs, but not where the model learned them."""
    ours = _inputs(online)
    for model in _as_long(online, offline) if all(ours) and not online.definitions[0].name else ():
        theirs = _inputs(model)
        if sorted(map(sorted, ours)) == sorted(map(sorted, theirs)):
            at = next(n for n, names in enumerate(ours) if names != theirs[n])
            wanted, given = model.definitions[at], online.definitions[at]
            message = (
                f"Value {at + 1} is `{wanted.name}` in training, but {brief(given.form)} here."
            )
            advice = "Pass a frame with the trained column names, or follow their order."
            yield Finding(RULE, "error", message, advice, online.span, tuple(_ends(model, online)))
            return


def _is_feature(name: str) -> bool:
    is_code = vocabulary.words(name)[-1:] in (("code",), ("number",))
    is_given = (vocabulary.is_key(name) and not is_code) or vocabulary.is_prediction_time(name)
    return not (
        not name or is_given or vocabulary.is_label(name) or vocabulary.is_change_time(name)
    )


@lru_cache(maxsize=4096)
def _names(features: FeatureSet) -> frozenset[str]:
    return frozenset(each.name.lower() for each in features.definitions if _is_feature(each.name))


def _nearest(online: FeatureSet, candidates: Iterable[_Trained]) -> list[_Trained]:
    """A model's inputs outrank the tables that they were made from."""
    kept = [
        each
        for each in candidates
        if not (online.is_guessed and each.features.is_guessed) or _are_twins(online, each.features)
    ]
    names = _names(online)
    kept.sort(key=lambda t: (not t.features.is_model_input, -len(names & _names(t.features))))
    return list({each.definition: each for each in kept[::-1]}.values())[::-1][:MOST_RIVALS]


def _are_twins(a: FeatureSet, b: FeatureSet) -> bool:
    return PurePosixPath(a.span.path).stem == PurePosixPath(b.span.path).stem


def _compared(
    features: FeatureSet, online: Definition, rivals: list[_Trained]
) -> Iterator[Finding]:
    computed = [each for each in rivals if each.definition.form.args]
    if online.form.op == "constant":
        yield from _placeholder(features, online, rivals if features.is_complete else computed)
        return
    rivals = computed
    if not online.form.args:
        # A value that is only passed on was computed elsewhere, unless training rescales it.
        rivals = [each for each in rivals if _only_rescales(each.definition, online, features)]
    if not online.form.all(*LEAVES, "aggregate") and online.form.names("when") <= {"date"}:
        return  # written-out values, as in a trial call
    if any(_is_reused(each.definition, online) for each in rivals):
        return
    results = []
    for each in rivals:
        found = compare(each.definition.form, online.form)
        if found.verdict == "same" and not _other_entity(each.definition, online):
            return
        results.append((each, found))
    if not results:
        return
    (source, offline), found = results[0]
    steps = [
        Step(offline.span, f"offline: {brief(offline.form)}"),
        Step(online.span, f"online: {brief(online.form)}"),
    ]
    is_apart = offline.keys and online.keys and set(offline.keys).isdisjoint(online.keys)
    is_unrelated = is_apart and not _other_entity(offline, online)
    if is_unrelated or any(each.verdict == "unknown" for _, each in results):
        message = (
            f"`{online.name}` has an offline and an online definition that cannot be compared."
        )
        yield Finding(RULE, "note", message, HELP, online.span, tuple(steps))
        return
    text, *parts = difference(found)
    if is_apart:
        text = f"offline it is per `{offline.keys[0]}`, online per `{online.keys[0]}`"
    for part, note in zip(parts, ("offline differs here", "online differs here"), strict=True):
        if part.span and all(part.span[:3] != step.span[:3] for step in steps):
            steps.append(Step(part.span, note))
    steps += _ends(source, features)
    message = f"`{online.name}` differs between training and serving: {text}."
    is_seen = source.is_model_input and features.is_model_input
    place = online.span if online.form.args else features.span  # a bare input has no line
    yield Finding(RULE, "error" if is_seen else "warning", message, HELP, place, tuple(steps))


def _is_reused(offline: Definition, online: Definition) -> bool:
    """Serving reads the very column that training does, and at most fills its gaps."""
    form = online.form
    while form.op == "fill" and form != offline.form:
        form = form.args[0]
    engines = ([each.origin for each in side.walk() if each.args] for side in (form, offline.form))
    return (form, form.span, next(engines)) == (offline.form, offline.form.span, next(engines))


def _other_entity(offline: Definition, online: Definition) -> bool:
    """The same table, summed up for another key."""
    is_apart = offline.keys and online.keys and set(offline.keys).isdisjoint(online.keys)
    return bool(is_apart and tables_of(offline.form) == tables_of(online.form))


def _placeholder(
    features: FeatureSet, online: Definition, rivals: list[_Trained]
) -> Iterator[Finding]:
    """A fixed value among inputs that mostly come from the request, unlike those of a trial."""
    fixed = [each for each in features.definitions if not each.form.all(*LEAVES)]
    sources = [t for t in rivals if t.features.is_model_input and t.definition.form.all(*LEAVES)]
    if sources and features.is_model_input and 2 * len(fixed) <= len(features.definitions):
        source, offline = sources[0]
        message = f"`{online.name}` varies in training, but is always {online.form} at serving."
        steps = (Step(offline.span, f"offline: {brief(offline.form)}"), *_ends(source, features))
        yield Finding(RULE, "warning", message, HELP, online.span, steps)


def _only_rescales(offline: Definition, online: Definition, served: FeatureSet) -> bool:
    ops = {form.op for form in offline.form.walk()} - {"column", "constant", "fill"}
    is_own = offline.form.names(*LEAVES) == online.form.names(*LEAVES)
    return served.is_model_input and is_own and bool(ops) and ops <= _RESCALING


def _ends(offline: FeatureSet, online: FeatureSet) -> list[Step]:
    ends = ((offline, "trained on here"), (online, "served here"))
    return [Step(features.span, note) for features, note in ends if features.is_model_input]


def _unsupplied(
    online: FeatureSet, offline: list[FeatureSet], served: set[str]
) -> Iterator[Finding]:
    """Features that a model learned from, and that no serving code names."""
    names = _names(online)
    if not online.is_complete or online.is_guessed:
        return
    alike = [
        each
        for each in offline
        if (each.is_model_input and (online.is_model_input or online.span.path.endswith(".sql")))
        or _are_twins(online, each)
        if len(names & _names(each)) >= max(2, 0.6 * len(_names(each)), 0.6 * len(names))
    ]
    lacking = [
        [
            d
            for d in each.definitions
            if d.name.lower() in _names(each) - served and _is_input(d)
            if not any(name.startswith(f"{d.name.lower()}_") for name in names)  # as its dummies
            # A saved pipeline may derive it from an input that only serving has.
            if d.form.names(*LEAVES).isdisjoint(names - _names(each))
        ]
        for each in alike
    ]
    if not lacking or not all(lacking):
        return
    missing, source = min(zip(lacking, alike, strict=True), key=lambda pair: len(pair[0]))
    listed = ", ".join(f"`{each.name}`" for each in missing[:4])
    steps = [Step(each.span, f"`{each.name}` is defined here") for each in missing[:4]]
    extra = [each for each in online.definitions if each.name.lower() in names - _names(source)]
    steps += [Step(each.span, f"`{each.name}` is not a trained feature") for each in extra[:2]]
    yield Finding(
        RULE,
        "warning",
        f"Training uses {listed}, which serving never supplies.",
        "Compute it at serving under the same name, or train without it.",
        online.span,
        (*steps, *_ends(source, online)),
    )


def _is_input(definition: Definition) -> bool:
    """A training table also holds times and outcomes that no model reads."""
    name = definition.name
    return not (
        vocabulary.is_time(name) or vocabulary.is_outcome(name) or vocabulary.is_ahead(name)
    )
