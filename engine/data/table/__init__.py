"""Label tables: one row for each nodule."""

from engine.data.table.cells import PREFIXES, for_spreadsheet
from engine.data.table.reading import read_table, table_samples
from engine.data.table.writing import write_table

__all__ = ["PREFIXES", "for_spreadsheet", "read_table", "table_samples", "write_table"]
