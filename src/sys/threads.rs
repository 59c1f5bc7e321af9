//! Starting threads, which a container's or a user's limit on processes can refuse.

use std::io;
use std::thread::{Builder, JoinHandle, Scope, ScopedJoinHandle};

pub fn spawn<T: Send + 'static>(work: impl FnOnce() -> T + Send + 'static) -> io::Result<JoinHandle<T>> {
    Builder::new().spawn(work).map_err(refusal)
}

pub fn spawn_in<'scope, T: Send + 'scope>(
    scope: &'scope Scope<'scope, '_>,
    work: impl FnOnce() -> T + Send + 'scope,
) -> io::Result<ScopedJoinHandle<'scope, T>> {
    Builder::new().spawn_scoped(scope, work).map_err(refusal)
}

pub fn refusal(cause: impl std::fmt::Display) -> io::Error {
    io::Error::other(format!(
        "cannot start a thread: {cause}\nRaise 'ulimit -u' or the container's pids limit. RPERF_THREADS=1 needs the fewest."
    ))
}
