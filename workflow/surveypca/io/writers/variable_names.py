"""Variable naming rules of Stata, SPSS and SAS."""

import re
from collections.abc import Collection
from dataclasses import dataclass

from surveypca.text import make_unique_name, normalize_key


@dataclass(frozen=True)
class VariableNameRules:
    """One program's constraints on variable names."""

    invalid_character_pattern: str
    first_character_pattern: str
    max_length: int
    reserved_pattern: str
    encoding: str  # `max_length` is measured in code units of this encoding

    def sanitize_name(self, name: str) -> str:
        name = re.sub(self.invalid_character_pattern, "_", name)
        if not re.match(self.first_character_pattern, name) or re.fullmatch(self.reserved_pattern, name):
            name = f"v{name}"
        return self.truncate_text(name, self.max_length)

    def build_renames(self, names: Collection[str]) -> dict[str, str]:
        """Map each invalid name in `names` to a valid, unique name."""
        used_keys = {normalize_key(name) for name in names if self.sanitize_name(name) == name}
        renames = {}
        for name in (name for name in names if self.sanitize_name(name) != name):
            valid_name = self.sanitize_name(name)
            renames[name] = (
                make_unique_name(self.truncate_text(valid_name, self.max_length - 4), used_keys)
                if normalize_key(valid_name) in used_keys
                else valid_name
            )
            used_keys.add(normalize_key(renames[name]))
        return renames

    def truncate_text(self, text: str, max_length: int) -> str:
        return text.encode(self.encoding)[: max_length * len("a".encode(self.encoding))].decode(
            self.encoding, "ignore"
        )


STATA_NAME_RULES = VariableNameRules(
    r"\W",
    r"[^\W\d]",
    32,
    r"_(all|b|coef|cons|n|N|pi|pred|rc|se|skip)|byte|double|float|if|in|int|long|str\d.*|strL|using|with",
    "utf-32-le",
)
SPSS_NAME_RULES = VariableNameRules(
    r"[^\w.$#@]|\.$", r"[^\W\d_]", 64, r"(?i)all|and|by|eq|ge|gt|le|lt|ne|not|or|to|with", "utf-8"
)
SAS_NAME_RULES = VariableNameRules(
    r"[^A-Za-z0-9_]", r"[A-Za-z_]", 32, r"(?i)_(n|error|numeric|character|all)_", "utf-8"
)
