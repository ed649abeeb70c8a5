"""Scores that outlast a search: a file per architecture, in a folder per evaluator."""

from pathlib import Path

from automl_gym.envs.sr_search.candidate import Candidate, file_stem
from automl_gym.runs import load_json, save_json


class ScoreCache:
    """Each file is written whole, so any number of searches can share one cache."""

    def __init__(self, folder: str | Path, identity: str | None, *settings: object) -> None:
        """`identity` is the evaluator's, and `settings` are whatever else decides a stored candidate."""
        if not isinstance(identity, str):
            raise ValueError(
                "to cache your evaluator's scores, give it an `identity`: a string that you change whenever its "
                "scores would change, as in `my_evaluator.identity = 'div2k-v1'`"
            )
        self.folder = Path(folder) / file_stem(repr((identity, *settings)))
        self.folder.mkdir(parents=True, exist_ok=True)

    def get(self, architecture: str) -> Candidate | None:
        path = self._path(architecture)
        if not path.exists():
            return None
        try:
            candidate = Candidate(**load_json(path, kind="score"), seconds=0.0)
            return candidate._replace(early_psnr=tuple(candidate.early_psnr))
        except TypeError as error:
            raise ValueError(f"{path} is damaged; delete it to train that architecture again") from error

    def put(self, candidate: Candidate) -> None:
        """Failures are not kept, as they may be this machine's own."""
        if candidate.error is None:
            stored = {name: value for name, value in candidate._asdict().items() if name != "seconds"}
            save_json(self._path(candidate.architecture), stored, kind="score")

    def _path(self, architecture: str) -> Path:
        return self.folder / f"{file_stem(architecture)}.json"
