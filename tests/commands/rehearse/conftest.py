from tests.support.control_plane import cluster

__all__ = ["cluster"]
