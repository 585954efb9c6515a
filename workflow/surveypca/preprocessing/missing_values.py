"""Count the values that preprocessing makes missing without the study or the file declaring them."""

from surveypca.config.derived_variables import select_variables
from surveypca.config.variables import ColumnConfig
from surveypca.config.wave_spec import WaveSpec
from surveypca.preprocessing.column_set import ColumnSet
from surveypca.preprocessing.derive_variables import count_nonpositive, list_operand_configs
from surveypca.preprocessing.nonresponse import count_nonresponse

NONPOSITIVE_REASON = "not positive"


def count_values_made_missing(spec: WaveSpec, columns: ColumnSet) -> list[tuple[str, str, int]]:
    """Return (column or variable, reason, selected rows), for labelled nonresponse and for logarithms."""
    variables = select_variables(spec.variables, spec.analysed_variables)
    column_configs: list[ColumnConfig] = [
        *spec.groups,
        *(variable_role.variable for variable_role in spec.variable_roles),
        *(operand for variable in variables.values() for operand in list_operand_configs(variable)),
    ]
    row_counts = {
        (column_config.column, label): row_count
        for column_config in column_configs
        for label, row_count in count_nonresponse(
            columns.get_column(column_config.column), columns.find_nonresponse(column_config)
        ).items()
    }
    for name, variable in variables.items():
        if variable.log:
            row_counts[name, NONPOSITIVE_REASON] = count_nonpositive(columns, variable)
    return [
        (name, reason, row_count) for (name, reason), row_count in sorted(row_counts.items()) if row_count
    ]
