"""The proof: every state that a diagram's tokens can reach, and the runs among them that go wrong."""

from maestro_queues.lint.proof.prover import MAX_STATES, Flaw, Proof, prove

__all__ = ["MAX_STATES", "Flaw", "Proof", "prove"]
