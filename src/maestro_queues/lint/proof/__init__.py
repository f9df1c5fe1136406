"""The proof: every state that a diagram's tokens can reach, and the runs among them that go wrong."""
