"""Calls ZetaSQL's WebAssembly build with plain protocol buffers, since the package's own wrappers are slow."""

import ctypes
from unittest.mock import patch

import wasmtime
from google._upb._message import SetAllowOversizeProtos
from zetasql.core import wasm_client
from zetasql.core.exceptions import ServerError
from zetasql.wasi import get_wasm_path
from zetasql.wasi._pb2.zetasql.local_service import local_service_pb2 as messages

SetAllowOversizeProtos(True)  # a resolved tree nests deeper than the usual limit


class Refused(Exception):
    """ZetaSQL does not accept the SQL."""


def _caching_config():
    config = wasmtime.Config()
    config.cache = True  # compiling takes twenty seconds
    return config


class Service(wasm_client.WasmClient):
    def __init__(self):
        with patch.object(wasm_client, "Config", _caching_config):
            super().__init__(get_wasm_path())

    def write_bytes(self, ptr, data):
        ctypes.memmove(self._address(ptr), data, len(data))

    def read_bytes(self, ptr, size):
        return ctypes.string_at(self._address(ptr), size)

    def _address(self, pointer):
        return ctypes.addressof(self.memory.data_ptr().contents) + pointer % 2**32

    def call(self, method, request, response_type):
        try:
            return self.call_grpc_func(f"ZetaSqlLocalService_{method}", request, response_type)
        except ServerError as error:
            raise Refused(error.message) from None

    def language(self):
        """Turn on every released feature, with the types and the reserved words that BigQuery has."""
        request = messages.LanguageOptionsRequest(maximum_features=True)
        language = self.call("GetLanguageOptions", request, type(messages.AnalyzeRequest().options.language_options))
        language.product_mode = "PRODUCT_EXTERNAL"
        language.reserved_keywords[:] = ["QUALIFY"]
        language.ClearField("supported_statement_kinds")
        language.supported_statement_kinds.extend(_STATEMENTS)
        return language


_KINDS = "QUERY CREATE_FUNCTION CREATE_TABLE_AS_SELECT CREATE_VIEW INSERT MERGE UPDATE DELETE ASSERT"
_STATEMENTS = [f"RESOLVED_{kind}_STMT" for kind in _KINDS.split()]
