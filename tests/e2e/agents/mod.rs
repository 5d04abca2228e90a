//! Agent sessions: the built-in agent, external agents and child sessions.

#[cfg(target_os = "linux")]
mod background;
mod built_in;
mod delegation;
pub mod external;
mod gateway;
mod images;
mod knowledge;
mod stuck;
