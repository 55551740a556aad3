"""A project on Gitea. What happens to it starts its workflow, with the event that GitHub would send."""

import os
import time

import yaml

import events
from standins.gms import TOKEN

WORKFLOW = ".github/workflows/catalog-sync.yaml"
READ_TOKEN = "a-token-that-only-reads"


class Repository:
    def __init__(self, project, gitea, act):
        self._project, self._gitea, self._act = project, gitea, act
        self.name = gitea.new_repository()
        self.variables = {}  # of the runner
        project.git("remote", "add", "origin", f"{gitea.url}/{self.name}".replace("//", f"//acme:{gitea.token}@"))

    def api(self, path):
        response = self._gitea.request("GET", f"/repos/{self.name}/{path}")
        response.raise_for_status()
        return response.json()

    def comments(self, number):
        return [comment["body"] for comment in self.api(f"issues/{number}/comments")]

    def edit_workflow(self, edit):
        """Call `edit` with the workflow's jobs."""
        workflow = yaml.safe_load((self._project.root / WORKFLOW).read_text())
        workflow["on"] = workflow.pop(True, None) or workflow["on"]  # YAML 1.1 reads `on` as true
        edit(workflow["jobs"])
        self._project.write(WORKFLOW, yaml.safe_dump(workflow, sort_keys=False).encode())

    def give_inputs(self, inputs):
        """Give them to each use of the action."""

        def edit(jobs):
            for job in jobs.values():
                for step in job["steps"]:
                    if step.get("uses", "").startswith("OWNER/"):
                        step["with"] |= inputs

        self.edit_workflow(edit)

    def commit_to_main(self):
        commit = self._project.commit()
        self._project.git("push", "--quiet", "origin", "HEAD:refs/heads/main")
        return commit

    def push(self, **options):
        before = self._project.git("rev-parse", "HEAD")
        after = self.commit_to_main()
        return self._run("push", "refs/heads/main", after, {"before": before, "after": after}, **options)

    def pull_request(self, head_repository="acme/warehouse", **options):
        """Open number 1, with the working tree's changes."""
        git = self._project.git
        git("switch", "--create", "topic-1")
        head = self._project.commit()
        # Gitea makes no trial merge for a job to check out.
        trial = git("commit-tree", "-p", "main", "-p", head, "-m", "Trial merge", f"{head}^{{tree}}")
        git("push", "--quiet", "origin", "topic-1", f"{trial}:refs/heads/trial-merge")
        self._until_done("pulls", head="topic-1", base="main", title="Describe the orders")
        fields = {"number": 1, "head": head, "author": "engineer", "head_repository": head_repository, "target": "main"}
        return self._run("pull_request", "refs/pull/1/merge", trial, fields, **options)

    def merge(self, **options):
        git = self._project.git
        before = git("rev-parse", "main")
        self._until_done("pulls/1/merge", Do="squash")
        git("switch", "main")
        git("pull", "--quiet", "--ff-only", "origin", "main")
        after = git("rev-parse", "HEAD")
        fields = {"before": before, "after": after, "message": git("log", "-1", "--format=%s")}
        return self._run("push", "refs/heads/main", after, fields, **options)

    def start(self, event, branch="main", **options):
        """Run the workflow on a schedule, or by hand."""
        return self._run(event, f"refs/heads/{branch}", self.commit_to_main(), {}, **options)

    def _until_done(self, path, **body):
        """Gitea takes in a push, and checks a pull request for conflicts, in the background."""
        for _ in range(300):
            response = self._gitea.request("POST", f"/repos/{self.name}/{path}", **body)
            if response.status_code not in (404, 405):
                break
            time.sleep(0.1)
        response.raise_for_status()

    def _run(self, event, ref, commit, fields, expect=0, failing="", actor="engineer"):
        text = events.payload(event, **{"branch": "main", "message": "Change", **fields})
        text = text.replace("https://github.example", self._gitea.url).replace("acme/warehouse", self.name)
        variables = {
            "GITHUB_SERVER_URL": self._gitea.url,
            "GITHUB_API_URL": self._gitea.api,
            "GITHUB_REPOSITORY": self.name,
            "GITHUB_REF": ref,
            "SHA_REF": commit,
            "STUBS_GIT_TOKEN": self._gitea.token,
            "STUBS_GOOGLE_ACCOUNT": os.getenv("GOOGLE_APPLICATION_CREDENTIALS", ""),
            "STUBS_THAT_FAIL": failing,
        }
        settings = {name: os.getenv(name, "") for name in ("DATAHUB_GMS_URL", "SLACK_CHANNEL_ID")}
        settings |= {
            "GCP_WORKLOAD_IDENTITY_PROVIDER": "provider",
            "GCP_SERVICE_ACCOUNT": "writer",
            "GCP_READ_SERVICE_ACCOUNT": "reader",
        }
        secrets = {"GITHUB_TOKEN": self._gitea.token}
        if fields.get("head_repository", "acme/warehouse") == "acme/warehouse" and actor == "engineer":
            secrets |= {"DATAHUB_GMS_TOKEN": TOKEN, "DATAHUB_READ_TOKEN": READ_TOKEN}
            secrets["SLACK_BOT_TOKEN"] = os.getenv("SLACK_BOT_TOKEN", "")
        workflow = (self._project.root / WORKFLOW).read_text()
        run = self._act.run(
            workflow, event, text, variables=variables | self.variables, secrets=secrets, settings=settings, actor=actor
        )
        print(run.log)  # pytest shows it if the test fails
        assert expect in (run.code, None)
        return run

    def pull_url(self):
        return f"{self._gitea.url}/{self.name}/pull/1"
