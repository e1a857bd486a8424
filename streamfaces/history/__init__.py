"""Who came and when: visits, their groups and their pictures, in one SQLite file beside the model."""

from streamfaces.history.history import History, StoredVisit

__all__ = ["History", "StoredVisit"]
