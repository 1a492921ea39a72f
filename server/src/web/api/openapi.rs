//! The OpenAPI document. The handlers describe themselves; what all of them share is added here.

use serde_json::{Value, json};
use utoipa::OpenApi;

use crate::web::problem::{self, Document};

#[derive(OpenApi)]
#[openapi(
    info(
        title = "firstcall",
        version = "1",
        description = "Signed reports of CUDA start-up times, and comparisons of them. \
            Times are whole nanoseconds. The reports are public under CC0.",
        license(name = "MIT OR Apache-2.0", identifier = "MIT OR Apache-2.0"),
    ),
    components(schemas(Document))
)]
pub(super) struct Preamble;

pub(super) fn document(api: &utoipa::openapi::OpenApi) -> String {
    let mut document = json!(api);
    for operation in members(&mut document["paths"]).flat_map(members) {
        complete(operation);
    }
    format!("{document:#}\n")
}

fn members(object: &mut Value) -> impl Iterator<Item = &mut Value> {
    object
        .as_object_mut()
        .into_iter()
        .flat_map(|all| all.values_mut())
}

fn complete(operation: &mut Value) {
    let parameters = operation["parameters"]
        .as_array()
        .cloned()
        .unwrap_or_default();
    let takes_a_card = parameters
        .iter()
        .any(|parameter| parameter["name"] == "card");
    let Some(operation) = operation.as_object_mut() else {
        return;
    };
    // They would be the names of Rust modules.
    operation.retain(|name, value| name != "tags" && !value.is_null());
    let Some(responses) = operation
        .get_mut("responses")
        .and_then(Value::as_object_mut)
    else {
        return;
    };
    let shared = [
        (
            "308",
            "Reindexing has given the card another key",
            takes_a_card,
        ),
        ("400", "The query is invalid", !parameters.is_empty()),
        (
            "default",
            "Any other error. With 503, try again after `Retry-After` seconds",
            true,
        ),
    ];
    for (status, description, _) in shared.into_iter().filter(|(.., applies)| *applies) {
        responses
            .entry(status)
            .or_insert(json!({"description": description}));
    }
    for (status, response) in responses
        .iter_mut()
        .filter(|(status, _)| !status.starts_with('2'))
    {
        response["content"] =
            json!({problem::MEDIA_TYPE: {"schema": {"$ref": "#/components/schemas/Problem"}}});
        if status == "429" {
            response["headers"] =
                json!({"Retry-After": {"required": true, "schema": {"type": "integer"}}});
        }
    }
}
