"""Send the stored alerts: as webhooks for programs, and as gathered messages for people."""
