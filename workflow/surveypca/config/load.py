"""Load a YAML study file into a StudyConfig, and report every validation error with its line number."""

from pathlib import Path
from typing import Any

from pydantic import ValidationError
from pydantic_core import ErrorDetails
from ruamel.yaml import YAML
from ruamel.yaml.error import MarkedYAMLError, YAMLError
from ruamel.yaml.nodes import MappingNode, Node, SequenceNode

from surveypca import limits
from surveypca.config.base import UnknownKeyError
from surveypca.config.conflicts import find_conflicts
from surveypca.config.study import StudyConfig
from surveypca.config.wave_spec import build_wave_spec
from surveypca.errors import InputError, add_error_context
from surveypca.text import format_count

MESSAGES_BY_ERROR_TYPE = {
    "missing": "is required",
    "model_type": "should be a mapping, such as {key: value}",
    "dict_type": "should be a mapping, such as {key: value}",
    "list_type": "should be a list, such as [a, b]",
    "tuple_type": "should be a pair, such as [1, 5]",
    "string_type": "should be text; put it in quotes if it has brackets, colons or commas",
    "bool_parsing": "should be true or false",
    "int_parsing": "should be an integer",
    "float_parsing": "should be a number",
}
MESSAGES_BY_PATTERN = {
    "64": "should be a SHA-256 checksum: 64 hexadecimal digits",
    "#": 'should be a colour in quotes, such as "#0072B2"',
    "http": "should start with https:// or http://",
    "PC": "should name a component, such as PC1, RC2 or F3",
}


def _create_yaml_parser() -> YAML:
    # The base loader keeps every scalar as a string, so Yes, None and 01 are not converted.
    return YAML(typ="base", pure=True)


def read_settings(path: Path) -> Any:
    if not path.is_file():
        raise InputError(f"{path}: there is no such study file; `surveypca init DATAFILE` writes one")
    if path.stat().st_size > limits.MAX_STUDY_BYTES or path.suffix.lower() not in (".yaml", ".yml"):
        raise InputError(
            f"{path}: a study file must be a .yaml file of at most {limits.MAX_STUDY_BYTES >> 20} MB; "
            "`surveypca init DATAFILE` writes one for a data file"
        )
    try:
        return _create_yaml_parser().load(path.read_bytes())
    except MarkedYAMLError as error:
        problem = str(error.problem).partition(" with value")[0]
        hint = (
            "remove the duplicate" if "duplicate" in problem else "check the indentation, brackets and quotes"
        )
        raise InputError(f"{path}, line {error.problem_mark.line + 1}: {problem}; {hint}") from None
    except RecursionError:
        raise InputError(f"{path}: the lists or mappings are nested too deeply; check the brackets") from None
    except YAMLError:
        raise InputError(f"{path}: the file is not valid YAML text; save it as UTF-8") from None


def load_study(path: Path) -> StudyConfig:
    return parse_study(read_settings(path), path)


def parse_study(settings: Any, path: Path | None = None) -> StudyConfig:
    study = validate_settings(settings, path)
    with add_error_context(str(path or "settings")):
        if conflict_messages := find_conflicts(study):
            raise InputError("; ".join(conflict_messages))
        for wave_name in study.waves:
            build_wave_spec(study, wave_name)
    return study


def validate_settings(settings: Any, path: Path | None = None) -> StudyConfig:
    """Validate `settings` against the model, without the cross-field checks of `find_conflicts`."""
    source_name = str(path or "settings")
    try:
        return StudyConfig.model_validate(settings)
    except ValidationError as error:
        root_node = _create_yaml_parser().compose(path.read_bytes()) if path else None
        causes_by_location: dict[str, list[str]] = {}
        for details in error.errors():
            causes_by_location.setdefault(_format_error_location(details, settings, root_node), []).append(
                _format_error_cause(details)
            )
        lines = [
            location + " or ".join(dict.fromkeys(causes)) for location, causes in causes_by_location.items()
        ]
        raise InputError(
            "\n  ".join([f"{source_name}: {format_count(len(lines), 'problem')}", *lines[:30]])
        ) from None


def _format_error_cause(details: ErrorDetails) -> str:
    context = details.get("ctx", {})
    if details["type"] == "string_pattern_mismatch":
        return next(
            (
                message
                for pattern_fragment, message in MESSAGES_BY_PATTERN.items()
                if pattern_fragment in context["pattern"]
            ),
            "has an invalid format",
        )
    if details["type"] in ("too_short", "too_long"):
        bound = (
            f"at least {context['min_length']}"
            if "min_length" in context
            else f"at most {context['max_length']:,}"
        )
        return f"takes {bound} entries"
    return MESSAGES_BY_ERROR_TYPE.get(
        details["type"], details["msg"].removeprefix("Value error, ").removeprefix("Input ")
    )


def _format_error_location(details: ErrorDetails, settings: Any, node: Node | None) -> str:
    """Return a prefix such as "line 4, scale.range: " from the keys of the error's `loc` that are in the
    file."""
    keys, key_path, line_index = list(details["loc"]), [], None
    if isinstance(cause := details.get("ctx", {}).get("error"), UnknownKeyError):
        keys.append(cause.key)
    for key in keys:
        is_in_file = (
            key in settings
            if isinstance(settings, dict)
            else isinstance(settings, list) and isinstance(key, int)
        )
        if not is_in_file:
            # `loc` also contains union member names, and index 0 for a scalar coerced to a list.
            if details["type"] == "missing" and key == keys[-1]:
                key_path.append(str(key))
            continue
        settings = settings[key]
        key_path.append(str(key))
        if isinstance(node, MappingNode):
            line_index, node = next(
                (key_node.start_mark.line, value_node)
                for key_node, value_node in node.value
                if key_node.value == key
            )
        elif isinstance(node, SequenceNode) and isinstance(key, int):
            node = node.value[key]
    parts = [] if line_index is None else [f"line {line_index + 1}"]
    if key_path:
        parts.append(".".join(key_path))
    return ", ".join(parts) + ": " if parts else ""
