"""A local git repository for a bundle to track."""

import subprocess
from textwrap import dedent


class Repository:
    def __init__(self, path):
        self.path = path
        path.mkdir()
        self.git("init", "--initial-branch=main")
        for name, value in {"user.name": "Tests", "user.email": "tests@example.org", "commit.gpgsign": "false"}.items():
            self.git("config", name, value)

    def git(self, *arguments):
        done = subprocess.run(["git", *arguments], cwd=self.path, check=True, capture_output=True, text=True)
        return done.stdout.strip()

    def commit(self, files):
        """The new commit's id."""
        for name, text in files.items():
            (self.path / name).parent.mkdir(parents=True, exist_ok=True)
            (self.path / name).write_text(dedent(text))
        self.git("add", "--all")
        self.git("commit", "--message=Change the bundle")
        return self.git("rev-parse", "HEAD")

    def entry(self, name, **kwargs):
        """For `dag_bundle_config_list`."""
        kwargs = {"repo_url": str(self.path), "tracking_ref": "main"} | kwargs
        return {"name": name, "classpath": "airflow.providers.git.bundles.git.GitDagBundle", "kwargs": kwargs}
