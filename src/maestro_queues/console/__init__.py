"""The operator's console: server-rendered pages over the same operations as the commands and the API."""
