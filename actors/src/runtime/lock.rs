use std::sync::{Mutex, MutexGuard, PoisonError};

/// No holder of these locks leaves its data half changed, so a panic elsewhere spoils nothing.
pub(super) fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
