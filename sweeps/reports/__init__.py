"""Results, statistics, tables and figures, all read from the record alone."""
