"""An R script that fits the study's confirmatory models in lavaan: its settings, then lavaan_functions.R."""

import json
import math
import re
from collections.abc import Iterable, Iterator, Mapping
from importlib import resources

from surveypca import paths
from surveypca.analysis.confirmatory.samples import MIN_RESPONDENT_COUNT
from surveypca.analysis.confirmatory.specification import Specification, build_specification
from surveypca.analysis.fit.checks import CronbachAlphaCheck
from surveypca.config.confirm import ConfirmatoryModelName, ConfirmConfig
from surveypca.config.scale import NUMBER_PATTERN
from surveypca.config.wave_spec import ItemCoding, WaveSpec, build_wave_spec
from surveypca.report.context import ReportContext

FILE_NAME = "lavaan.R"
# R's keywords, lavaan's modifiers, and the names that the script generates.
RESERVED_PATTERN = (
    r"if|else|repeat|while|function|for|in|next|break|TRUE|FALSE|NULL|Inf|NaN|NA|start|efa|label|equal"
    r"|(item|factor|group|replicate|case)\..*"
)


def get_specification(context: ReportContext) -> Specification | None:
    """Return the reference wave's specification, or None if it has under three items.

    Without `confirm`, it comes from the item sets whose reliability is reported.
    """
    if confirmatory := context.results.confirmatory:
        specification = confirmatory.models_by_wave[context.study.reference_wave].specification
    elif alpha_check := context.get_check(CronbachAlphaCheck):
        keys = {
            item_set.name or f"S{number}": item_set.keys
            for number, item_set in enumerate(alpha_check.subscales, 1)
        }
        specification = build_specification(keys, context.items)
    else:
        return None
    return specification if len(specification.items) > 2 else None


def format_model_syntax(
    context: ReportContext, specification: Specification, model_name: ConfirmatoryModelName = "correlated"
) -> str:
    factors, item_names = specification.get_factors(model_name), _sanitize_names(context.items, "item")
    factor_names = _sanitize_names(factors, "factor", item_names.values())
    return "\n".join(
        f"{factor_names[name]} =~ {' + '.join(item_names[item] for item in items)}"
        for name, items in factors.items()
    )


def render_script(context: ReportContext, specification: Specification) -> bytes:
    study, model = context.study, context.model
    spec, settings = build_wave_spec(study, study.reference_wave), study.confirm or ConfirmConfig()
    item_names = _sanitize_names(context.items, "item")
    design, replicate_scale = _list_design_columns(spec)
    ordinal_items = [
        item_names[column.name]
        for column in model.columns
        if model.matrix == "polychoric" and column.scale.codes and column.name in specification.keys
    ]
    groupings = {
        name: f"group.{number}" if any(group.column == name for group in study.group) else "case.wave"
        for number, name in enumerate(settings.invariance, 1)
    }
    has_rows = study.confirm and not study.has_matrix_source
    values = {
        "items": {
            item_names[coding.item]: _describe_item(spec, coding, context.items.index(coding.item) + 1)
            for coding in spec.codings
            if coding.item in item_names
        },
        "keys": tuple((item_names[item], key) for item, key in specification.keys.items()),
        "ordinal_items": ordinal_items,
        "design": design,
        "replicate_scale": replicate_scale,
        "min_answered": {"pairwise": 0, "em": model.min_answered}.get(model.missing, 1),
        "uses_em": model.missing != "pairwise" and model.matrix not in ("polychoric", "spearman"),
        "respondent_count": model.waves[0].respondents if study.has_matrix_source else None,
        "rows_path": paths.get_confirmatory_rows_path(context.results.name).as_posix() if has_rows else None,
        "reference_wave": context.waves.index(study.reference_wave) + 1,
        "groupings": groupings,
        "min_group_size": MIN_RESPONDENT_COUNT,
    }
    syntax = (
        f"  {name} = '\n{format_model_syntax(context, specification, name)}\n'" for name in settings.models
    )
    lines = [
        *(f"# {line}" for line in _list_header_lines(context, spec)),
        "models <- list(\n" + ",\n".join(syntax) + "\n)",
        *(f"{name} <- {_to_r_literal(value, is_multiline=True)}" for name, value in values.items()),
        "",
        resources.files(__package__).joinpath("lavaan_functions.R").read_text("utf-8"),
    ]
    return "\n".join(lines).encode()


def _list_header_lines(context: ReportContext, spec: WaveSpec) -> Iterator[str]:
    study, design = context.study, spec.design
    yield f"Confirmatory factor analysis{' of synthetic data' if study.is_synthetic else ''} in lavaan."
    if not study.confirm or (study.subscales == "auto" and not study.confirm.holdout):
        yield "These data chose the structure, so only a new sample can confirm it."
    if study.has_matrix_source:
        yield "fit <- confirm(m), where m is the published matrix, with the items' names on its rows and columns."
        return
    if study.confirm:
        yield "In the project directory, `Rscript` on this file prints every model for the rows that surveypca used."
        yield 'After source(), reproduce("NAME") returns one of `models`. To test invariance across one of `groupings`:'
        yield '  reproduce(grouping = "NAME", group.equal = c("loadings", "intercepts"))'
    yield "fit <- confirm(data) fits the first model to all rows of a data frame of numeric codes, as in the data file."
    yield "It applies the missing-value codes, reverse-coding and design, but no `where`, `split`, `join` or screening."
    yield "Weights, a design and pairwise deletion need the survey package."
    if (design.psu or design.strata or design.replicate_weights) and context.model.matrix == "polychoric":
        yield "lavaan's WLSMV has no strata, PSUs or replicates: its estimates are ours, but not its tests and errors."
    if context.model.missing == "em":
        yield "With EM moments, lavaan's estimates are ours. Its tests differ a little, and ignore any design."
    if design.replicate_weights and design.replicate_weights.glob_patterns:
        yield "confirm() omits replicate weights that a glob pattern names; list them in `design.replicates.columns`."
    if study.confirm and study.confirm.invariance and (design.psu or design.replicate_weights or study.panel):
        yield "lavaan treats groups as independent, so where they share PSUs or respondents its scaled tests differ."


def _list_design_columns(spec: WaveSpec) -> tuple[dict[str, str], float | None]:
    """Return the file's column for each design variable of the script, and the replicates' variance multiplier."""
    names = {"weight": "case.weight", "strata": "case.stratum", "psu": "case.psu"}
    columns = {
        names[role]: column
        for role, column in spec.design.columns_by_role.items()
        if role != "weight" or spec.is_fit_weighted
    }
    scale, replicates = None, spec.design.replicate_weights
    if replicates and spec.is_fit_weighted and not replicates.glob_patterns:
        columns |= {f"replicate.{number}": name for number, name in enumerate(replicates.column_names, 1)}
        scale = replicates.compute_variance_multiplier(len(replicates.column_names))
    return {name: spec.get_file_column_name(column) for name, column in columns.items()}, scale


def _describe_item(spec: WaveSpec, coding: ItemCoding, number: int) -> dict[str, object]:
    recode = {
        float(code): math.nan if value == "missing" else value
        for code, value in (dict.fromkeys(coding.file_scale.missing, "missing") | coding.recode).items()
        if re.fullmatch(NUMBER_PATTERN, code)
    }
    description = {
        "column": spec.get_file_column_name(coding.item),
        "stored": f"item.{number}",
        "bounds": list(coding.scale.bounds or ()),
        "from": list(recode),
        "to": list(recode.values()),
        "reverse_from": [coding.scale.endpoint_sum] if coding.needs_reversal else [],
    }
    return {name: value for name, value in description.items() if value}


def _to_r_literal(value: object, is_multiline: bool = False) -> str:
    """Convert a mapping to a list, a list to a vector, and a tuple of pairs to a named vector."""
    match value:
        case Mapping() | tuple():
            entries = [f"{json.dumps(name)} = {_to_r_literal(entry)}" for name, entry in dict(value).items()]
            if isinstance(value, Mapping) and is_multiline and entries:
                return "list(\n  " + ",\n  ".join(entries) + "\n)"
            return f"{'list' if isinstance(value, Mapping) else 'c'}({', '.join(entries)})"
        case list():
            return f"c({', '.join(map(_to_r_literal, value))})"
        case None | bool():
            return "NULL" if value is None else str(value).upper()
        case float():
            return "NA" if math.isnan(value) else f"{value:.15g}"
    return json.dumps(value)


def _sanitize_names(names: Iterable[str], prefix: str, used_names: Iterable[str] = ()) -> dict[str, str]:
    """Map each of `names` to itself if it is a valid, unused lavaan name, and otherwise to `prefix.N`."""
    unavailable_names = set(used_names)

    def is_usable(name: str) -> bool:
        is_identifier = re.fullmatch(r"[A-Za-z][\w.]*", name, re.ASCII) and not re.fullmatch(
            RESERVED_PATTERN, name
        )
        return bool(is_identifier) and name not in unavailable_names

    return {name: name if is_usable(name) else f"{prefix}.{number}" for number, name in enumerate(names, 1)}
