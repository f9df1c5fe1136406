"""Durable work queues for BPMN, on SpiffWorkflow."""
