"""Any table to blocks of typed columns, and passes over those blocks."""
