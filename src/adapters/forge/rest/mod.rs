//! The REST layers that the forges' adapters share.
//!
//! An adapter names the routes, `api` follows pages and renames, `client` authenticates and caches,
//! and `transport` sends one request within the forge's rate limits.

pub mod api;
pub mod attachment;
mod auth;
mod cache;
mod cached_reply;
pub mod client;
pub mod common;
mod empty_lists;
pub mod job_log;
mod rate_limit;
pub mod reply;
pub mod route;
pub mod tracker_client;
pub mod transport;
pub mod wire;
