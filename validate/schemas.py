"""The JSON Schemas of the two formats that users keep. They come from the classes that read those formats."""

from typing import Any

from pydantic import BaseModel
from pydantic.json_schema import GenerateJsonSchema, JsonSchemaValue, models_json_schema

from validate.checks import kinds
from validate.results.record import Results
from validate.suite.schema import OneOrMore, SuiteSettings


class _Generator(GenerateJsonSchema):
    def field_title_should_be_set(self, schema: Any) -> bool:
        return False

    def function_before_schema(self, schema: Any) -> JsonSchemaValue:
        many = super().function_before_schema(schema)
        if schema["function"]["function"] is OneOrMore.func and "items" in many:
            return {"anyOf": [many["items"], many]}
        return many


def results_schema() -> dict[str, Any]:
    return _titled(Results.model_json_schema(schema_generator=_Generator), "pkvalid results.json")


def suite_schema() -> dict[str, Any]:
    """With every kind of check that is registered."""
    classes: list[type[BaseModel]] = [SuiteSettings, *kinds().values()]
    references, whole = models_json_schema([(each, "validation") for each in classes], schema_generator=_Generator)
    definitions = whole["$defs"]
    for kind, check in kinds().items():
        table = definitions[references[check, "validation"]["$ref"].rpartition("/")[2]]
        table["description"] = check.question
        table["required"] = ["kind", *(key for key in table["required"] if key not in ("name", "model"))]
        table["properties"]["kind"] = {"const": kind}
        for level in "fail", "warn":
            table["properties"][level]["propertyNames"] = {"enum": list(check.metrics)}
    suite = definitions.pop(SuiteSettings.__name__)
    suite["properties"]["check"]["items"] = {"oneOf": [references[check, "validation"] for check in classes[1:]]}
    return _titled(suite | {"$defs": definitions}, "pkvalid suite")


def _titled(schema: dict[str, Any], title: str) -> dict[str, Any]:
    return {"$schema": GenerateJsonSchema.schema_dialect, **schema, "title": title}
