"""Removes run output."""

import shutil
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from flipwatch.engine.store import STATE, Run, history_path
from flipwatch.model.errors import UsageError
from flipwatch.sandbox import remove_kept
from flipwatch.trial.team.notebook import notes_folder


@dataclass
class Cleaned:
    runs: int = 0
    busy: int = 0
    history: bool = False


def clean(root: Path, *, everything: bool) -> Cleaned:
    done = Cleaned()
    state = root / STATE
    for folder in sorted(path for path in state.glob("runs/*") if path.is_dir()):
        run = Run(folder)
        try:
            with run.claimed():
                with suppress(UsageError):  # a damaged run is removed all the same
                    for trial in run.trials():
                        if trial.sandbox:
                            remove_kept(Path(trial.sandbox))
                shutil.rmtree(folder)
            done.runs += 1
        except UsageError:
            done.busy += 1
    if done.busy:
        return done
    (state / "last-run").unlink(missing_ok=True)
    shutil.rmtree(state / "releases", ignore_errors=True)  # the trials of bisect and sweep
    if everything and state.is_dir():
        done.history = history_path(root).exists()
        shutil.rmtree(state)
    if everything:
        shutil.rmtree(notes_folder(root), ignore_errors=True)
    return done
