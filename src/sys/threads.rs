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

pub fn refusal(cause: io::Error) -> io::Error {
    let advice = match cause.kind() {
        io::ErrorKind::WouldBlock => {
            "\nRaise 'ulimit -u' or the container's pids limit. RPERF_THREADS=1 needs the fewest."
        }
        _ => "",
    };
    io::Error::other(format!("cannot start a thread: {cause}{advice}"))
}

/// For a pool that could not be built. There is no failure if the global one has been built before.
pub fn pool_refusal(error: rayon::ThreadPoolBuildError) -> Option<io::Error> {
    let cause = std::error::Error::source(&error)?.downcast_ref::<io::Error>()?;
    Some(refusal(io::Error::from_raw_os_error(cause.raw_os_error().unwrap_or(libc::EAGAIN))))
}
