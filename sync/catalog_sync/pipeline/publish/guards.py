"""The options that decide who wins, when clears are held back, and when a pending name is an error."""

import time
from dataclasses import dataclass, replace

from catalog_sync.model.problem import Problem, count
from catalog_sync.project.project import Project

_SECONDS_PER_DAY = 86_400


@dataclass(frozen=True)
class Guards:
    force: bool = False
    fail_on_pending: bool = False
    overwrite_edits: bool = False  # Git wins for every selected value
    expire_pending: bool = False  # fail on a name that has waited for over `pending_days`
    preview_clears: bool = False  # a pull request cannot say --force, so its plan shows them all, with a warning
    is_status: bool = False  # for `status`: ask no warehouse, and call drift drift whatever `on_drift` says

    def too_many_clears(self, clears: int, limit: int) -> Problem:
        message = f"This would clear {count(clears, 'value')}, and `max_clears` is {limit}."
        fix = "If they are meant, run these sidecars with --force: in the action, by hand with `force` and `paths`."
        if self.preview_clears:
            return Problem("too-many-clears", f"{message} The merge will hold them back.", fix, level="warning")
        return Problem("too-many-clears", f"{message} They were held back, and the rest goes ahead.", fix)

    def judge_pending(self, project: Project, problem: Problem) -> Problem:
        """Make the problem of a pending name an error, if it has waited too long or none is allowed."""
        if self.expire_pending and problem.level == "warning" and problem.location:
            merged_at = project.line_times(problem.location.path).get(problem.location.line)
            days = (time.time() - merged_at) / _SECONDS_PER_DAY if merged_at else 0
            limit = project.config.pending_days
            if days > limit:
                message = f"{problem.message} It has waited {count(int(days), 'day')}, and `pending_days` is {limit}."
                return replace(problem, level="error", message=message)
        return replace(problem, level="error") if self.fail_on_pending else problem
