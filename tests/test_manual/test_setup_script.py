"""The set-up guide's script for Google Cloud, run against small stand-ins for its commands."""

import re
import subprocess

from project import CHECKOUT

# Google takes a while to show a new service account to its other services. Here, that is a minute of `sleep`.
COMMANDS = r"""
now=0
sleep() { now=$((now + $1)); }
gh() { echo 1; }
bq() { google "$@"; }
gcloud() { google "$@"; }
google() {
  if [ "$1 $2 $3" = "iam service-accounts create" ]; then
    created=$now
  elif [[ "$*" =~ (catalog-sync-[a-z]+)@ ]]; then
    name=${BASH_REMATCH[1]}
    [ $((now - created)) -ge "$DELAY" ] || { echo "Service account $name does not exist." >&2; return 1; }
    [[ "$*" =~ roles/([a-zA-Z.]+) ]] && echo "$name ${BASH_REMATCH[1]}"
  fi
}
"""


def run_script(delay):
    blocks = re.findall(r"^```sh\n(.*?)^```", (CHECKOUT / "docs/setup.md").read_text(), re.MULTILINE | re.DOTALL)
    (script,) = [block for block in blocks if "gcloud iam" in block]
    # With no PATH, the script cannot reach a real command.
    shell = f"PATH= BRANCH=main DELAY={delay}\n{COMMANDS}{script}"
    return subprocess.run(["bash", "-c", shell], capture_output=True, text=True, timeout=30)


def test_every_role_is_granted_although_a_new_account_is_not_visible_at_once():
    roles = ["bigquery.jobUser", "bigquery.metadataViewer", "bigquery.metadataViewer", "iam.workloadIdentityUser"]
    grants = [f"catalog-sync-{job} {role}" for job in ("plan", "publish") for role in roles]
    assert sorted(re.findall(r"catalog-sync-.*", run_script(delay=60).stdout)) == grants


def test_a_grant_that_never_works_is_given_up_and_named():
    assert run_script(delay=10**6).stderr.count("Run this again later: ") == 8
