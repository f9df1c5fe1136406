"""Items, their state table, claims, retries and history. Knows nothing of BPMN."""
