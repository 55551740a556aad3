"""The error for SQL, or a template, that cannot be followed."""

from collections.abc import Iterable


class NotUnderstood(Exception):
    """The SQL or template cannot be followed. The message is a clause that says why, such as "it includes `x`".

    `cause` says the same of several models, with nothing that is particular to one file. It completes "41 models …",
    as "use `params.env`, which `sql.params` does not give" does. `needs` are the values that datasets.yml would have to
    give, each as its path under `sql`, such as `params.env`, `values.project_id` or `functions.is_init`.
    """

    def __init__(self, reason: str = "", cause: str = "", needs: Iterable[str] = ()) -> None:
        super().__init__(reason)
        self.cause = cause
        self.needs = tuple(needs)

    @property
    def summary(self) -> str:
        return self.cause or f"are not understood, each because {self}"
