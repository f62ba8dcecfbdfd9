"""The public interface for learners, and the engine's protocol."""
