- id: maestro-queues-lint
  name: maestro-queues lint
  description: Prove that every run of a performer marks its item once, and check diagrams against the pattern.
  entry: maestro-queues lint
  language: python
  files: '(?i)(\.bpmn2?|\.bpmn(20)?\.xml|(^|/)maestro\.toml)$'
  require_serial: true
