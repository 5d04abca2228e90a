//! GitHub's JSON: only the fields that we read, each as optional as GitHub makes it.

mod checks;
mod issues;
mod pulls;
mod rules;

use serde::{Deserialize, Deserializer};
use worktrain_actors::ports;

pub use checks::checks;
pub use issues::{Comment, Event, Issue, LastEdit};
pub use pulls::{LineComment, Pull, Review};
pub use rules::{Branch, branch_rules};

#[derive(Deserialize)]
pub struct Repository {
    pub id: u64,
    pub name: String,
    pub owner: User,
}

#[derive(Deserialize)]
pub struct User {
    pub login: String,
    #[serde(rename = "type", alias = "__typename")]
    kind: Option<String>,
}

impl From<User> for ports::User {
    fn from(user: User) -> Self {
        let mut login = user.login;
        // GraphQL leaves the suffix out, which would let a bot pass for the person of that name.
        if user.kind.as_deref() == Some("Bot") && !login.ends_with("[bot]") {
            login.push_str("[bot]");
        }
        let is_bot = login.ends_with("[bot]");
        Self { login, is_bot }
    }
}

#[derive(Deserialize)]
pub struct Permission {
    permission: String,
}

impl Permission {
    pub fn can_write(&self) -> bool {
        matches!(self.permission.as_str(), "admin" | "maintain" | "write")
    }
}

#[derive(Deserialize)]
pub struct Label {
    pub name: String,
}

/// GitHub ignores case in the names of labels.
pub fn has_label(labels: &[Label], name: &str) -> bool {
    let name = name.to_lowercase();
    labels.iter().any(|label| label.name.to_lowercase() == name)
}

#[derive(Deserialize)]
pub struct Alert {
    number: u64,
    #[serde(default, deserialize_with = "nullable")]
    dependency: Dependency,
    #[serde(default, deserialize_with = "nullable")]
    security_advisory: Advisory,
}

#[derive(Default, Deserialize)]
struct Dependency {
    package: Option<Package>,
}

#[derive(Deserialize)]
struct Package {
    name: String,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Advisory {
    severity: String,
    summary: String,
}

impl From<Alert> for ports::Alert {
    fn from(alert: Alert) -> Self {
        let package = alert.dependency.package.map(|package| package.name);
        Self {
            number: alert.number,
            package: package.unwrap_or_default(),
            severity: alert.security_advisory.severity,
            summary: alert.security_advisory.summary,
        }
    }
}

pub fn nullable<'de, D, T>(deserializer: D) -> Result<T, D::Error>
where
    D: Deserializer<'de>,
    T: Deserialize<'de> + Default,
{
    Ok(Option::<T>::deserialize(deserializer)?.unwrap_or_default())
}

pub fn names(labels: Vec<Label>) -> Vec<String> {
    labels.into_iter().map(|label| label.name).collect()
}

pub fn logins(users: Vec<Option<User>>) -> Vec<String> {
    users.into_iter().flatten().map(|user| user.login).collect()
}
