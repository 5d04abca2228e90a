//! Reads and writes that several actors make, and the desk too.

pub(crate) mod comment;
pub(crate) mod intake;
pub(crate) mod lookup;
pub(crate) mod memos;
