"""Runs DataHub's pipeline in process, into a sink that only keeps the records."""

from collections import Counter, defaultdict
from collections.abc import Callable, Collection, Iterable, Iterator
from dataclasses import dataclass
from typing import Any

from catalog_sync.datahub.workarounds import adjust_pipeline, schema_as_json, silence_sdk

silence_sdk()

from datahub.configuration.common import ConfigModel  # noqa: E402
from datahub.emitter.mcp import MetadataChangeProposalWrapper  # noqa: E402
from datahub.emitter.mcp_builder import mcps_from_mce  # noqa: E402
from datahub.emitter.serialization_helper import pre_json_transform  # noqa: E402
from datahub.ingestion.api.sink import Sink, SinkReport  # noqa: E402
from datahub.ingestion.run.pipeline import Pipeline, PipelineInitError  # noqa: E402
from datahub.metadata.schema_classes import MetadataChangeEventClass  # noqa: E402

from catalog_sync.model.change import Json  # noqa: E402
from catalog_sync.model.problem import ConfigError  # noqa: E402

_WHOLE_REPORT = 100_000  # by default the source keeps a sample of ten


@dataclass(frozen=True)
class Complaint:
    """A warning or failure in the source's report."""

    title: str
    context: str
    is_failure: bool


class CaptureSink(Sink[ConfigModel, SinkReport]):
    wanted: Collection[str]
    advance: Callable[[], None]

    def __post_init__(self) -> None:
        self.aspects: defaultdict[str, dict[str, Json]] = defaultdict(dict)
        self.schemas: Counter[str] = Counter()
        self.complaints: list[Complaint] = []
        self._parts: dict[str, Json] = {}  # of fields, by their `repr`

    def write_record_async(self, record_envelope: Any, write_callback: Any) -> None:
        record = record_envelope.record
        proposals = mcps_from_mce(record) if isinstance(record, MetadataChangeEventClass) else [record]
        for proposal in proposals:
            if isinstance(proposal, MetadataChangeProposalWrapper):
                self._keep(proposal)

    def _keep(self, record: Any) -> None:
        urn = str(record.entityUrn)
        name = str(record.aspectName)
        if urn in self.wanted or record.entityType == "container":
            if name == "schemaMetadata":
                self.aspects[urn][name] = self._with_shared_parts(schema_as_json(record.aspect))
                self.schemas[urn] += 1
                self.advance()
            else:
                self.aspects[urn][name] = pre_json_transform(record.aspect.to_obj())

    def _with_shared_parts(self, schema: Json) -> Json:
        """Let fields share their equal parts, which take half of a schema's memory. Nothing edits them in place."""
        for field in schema["fields"]:
            for name in ("type", "globalTags"):
                if name in field:
                    field[name] = self._parts.setdefault(repr(field[name]), field[name])
        return schema

    def containers_of(self, urn: str) -> dict[str, dict[str, Json]]:
        """Return the aspects of each container around an entity, outermost last."""
        parent = self.aspects[urn].get("container", {}).get("container")
        if not parent:
            return {}
        return {parent: self.aspects[parent]} | self.containers_of(parent)


def capture(
    source: Json,
    urns: Collection[str],
    advance: Callable[[], None],
    adjust: Callable[[Any], None] = lambda source: None,
) -> CaptureSink:
    """Run a source, and keep its records of these tables. `adjust` may patch the source before it runs."""
    flags = {"report_failure_sample_size": _WHOLE_REPORT, "report_warning_sample_size": _WHOLE_REPORT}
    recipe = {"source": source, "sink": {"type": f"{__name__}.{CaptureSink.__name__}"}, "flags": flags}
    try:
        pipeline: Any = Pipeline.create(recipe, report_to=None, no_progress=True)
    except PipelineInitError as error:
        raise ConfigError("recipe", f"DataHub's source did not start. {error}", "Correct the template.") from None
    adjust_pipeline(pipeline)
    adjust(pipeline.source)
    sink: CaptureSink = pipeline.sink
    sink.wanted = urns
    sink.advance = advance
    pipeline.run()

    report = pipeline.source.get_report()
    sink.complaints = [*_complaints(report.failures, is_failure=True), *_complaints(report.warnings, is_failure=False)]
    sink.complaints += [Complaint("A record was lost", str(text), True) for text in sink.report.failures]
    return sink


def _complaints(entries: Iterable[Any], is_failure: bool) -> Iterator[Complaint]:
    for entry in entries:
        for context in entry.context or [""]:
            yield Complaint(entry.title or entry.message, context, is_failure)
