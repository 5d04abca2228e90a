//! Tells an agent that must wait from one that has failed.

use std::sync::LazyLock;

use agent_client_protocol::{Error, ErrorCode};
use regex::Regex;
use worktrain_actors::ports::AgentError;

const MESSAGE_CHARACTERS: usize = 1_000;

/// The protocol has a code only for a refused login. For the rest, each agent has its own words.
static PASSING: LazyLock<Regex> = LazyLock::new(|| {
    let words = r"(?i)(rate|usage|retry).?limit|quota|billing|credit|overloaded|server_error|authenticat|unauthorized|api.?key|log.?in\b|disconnected|connection error|unable to connect|timed out|APIError|\b(40[123]|429|5[02][0-9])\b";
    Regex::new(words).expect("the pattern is a valid constant")
});

pub fn of(error: Error) -> AgentError {
    let data = error.data.map(|data| format!(" {data}"));
    let message = error.message + data.as_deref().unwrap_or_default();
    let message: String = message.chars().take(MESSAGE_CHARACTERS).collect();
    if error.code == ErrorCode::AUTH_REQUIRED {
        AgentError::Unavailable(format!("its login is refused: {message}"))
    } else if is_passing(&message) {
        AgentError::Unavailable(message)
    } else {
        AgentError::Broken(message)
    }
}

pub fn is_passing(message: &str) -> bool {
    PASSING.is_match(message)
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn limits_and_logins_are_waited_out_and_other_errors_are_not() {
        let waits = |code: i32, data: serde_json::Value| {
            let error = Error::new(code, "Internal error").data(data);
            matches!(of(error), AgentError::Unavailable(_))
        };
        assert!(waits(-32000, json!({})));
        assert!(waits(-32603, json!({"errorKind": "rate_limit"})));
        assert!(waits(-32603, json!({"info": "usageLimitExceeded"})));
        assert!(!waits(-32603, json!({"errorKind": "invalid_request"})));
    }
}
