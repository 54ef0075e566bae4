//! Reads a manifest of format 1 as one of the present format. Nothing on disk changes.

use serde_json::{Value, json};

/// Leaves any other manifest as it is.
pub fn upgrade_manifest(manifest: &mut Value) {
    let Some(keys) = manifest.as_object_mut() else { return };
    let Some(Value::Object(mut settings)) = keys.remove("fixed") else { return };
    let mut take = |key| keys.remove(key).unwrap_or_default();
    let (limits, old, was_judged) =
        (take("limits"), take("outputs"), !take("judged_under").is_null());
    settings.insert("scope.sitemaps".into(), take("sitemaps"));
    for (name, value) in limits.as_object().into_iter().flatten() {
        let table = if name == "memory_limit" { "" } else { "scope." };
        settings.insert(format!("{table}{name}"), value.clone());
    }
    let is_compressed = settings.get("output.compress").is_some_and(|it| *it == true);
    let pages = if is_compressed { "compressed_pages" } else { "pages" };
    let added = json!({
        "settings": settings,
        "pending": if was_judged { json!([]) } else { json!(["rejudge"]) },
        "env_proxies": [false, false],
        "is_closed": false,
        "deepest": u32::MAX,
        "outputs": {pages: old["pages"], "warc": old["warc"], "links": {"file": 0, "bytes": old["links_bytes"]}},
    });
    keys.extend(added.as_object().cloned().unwrap_or_default());
}
