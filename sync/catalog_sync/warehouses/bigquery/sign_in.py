"""Signs in to BigQuery without DataHub's source."""

import json
from pathlib import Path
from typing import Any

from catalog_sync.model.change import Json

_SCOPES = ["https://www.googleapis.com/auth/cloud-platform"]
_SIGN_IN_SETTINGS = ("credential", "auth_type", "gcp_wif", "project_labels")


def has_plain_sign_in(config: Json) -> bool:
    """Tell whether a recipe leaves the credentials to the environment, and needs only BigQuery's own client."""
    return not any(config[key] for key in config if str(key).startswith(_SIGN_IN_SETTINGS))


class SignIn:
    """Opens Google's clients with a recipe's credentials, or else with the environment's."""

    def __init__(self, config: Json) -> None:
        self._config = config
        self.project_on_behalf = config.get("project_on_behalf")

    def get_bigquery_client(self) -> Any:
        from google.cloud import bigquery

        options = self._config.get("extra_client_options") or {}
        return bigquery.Client(self.project_on_behalf, credentials=self._credentials(), **options)

    def get_projects_client(self) -> Any:
        from google.cloud import resourcemanager_v3

        return resourcemanager_v3.ProjectsClient(credentials=self._credentials())

    def _credentials(self) -> Any:
        from google.auth import load_credentials_from_dict
        from google.oauth2.service_account import Credentials

        config = self._config
        if key := config.get("credential"):
            private_key = str(key.get("private_key", "")).replace("\\n", "\n")
            account = {"token_uri": "https://oauth2.googleapis.com/token", **key, "private_key": private_key}
            return Credentials.from_service_account_info(account)
        federation = config.get("gcp_wif_configuration_json") or config.get("gcp_wif_configuration_json_string")
        if path := config.get("gcp_wif_configuration"):
            federation = Path(path).read_text("utf-8")
        if not federation:
            return None
        if isinstance(federation, str):
            federation = json.loads(federation)
        return load_credentials_from_dict(federation, _SCOPES)[0]
