//! The sources that a poller finds work in.

mod folder;
mod issues;
mod items;
mod listing;
mod query;
