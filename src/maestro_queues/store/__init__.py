"""The database: connections, transactions, the clock, the schema and its migrations."""
