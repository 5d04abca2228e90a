/// A session's variables.
pub type Context = serde_json::Map<String, serde_json::Value>;
