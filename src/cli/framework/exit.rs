//! How errors become messages and exit statuses.

use std::fmt;
use std::io::ErrorKind;

use anyhow::{Error, Result};

use crate::notice;

/// perf's status for most failures.
const FAILURE: u8 = 255;
/// perf's status for a command line that it cannot parse.
const USAGE: u8 = 129;

/// Ends the program with this status, after printing the error if there is one.
#[derive(Debug)]
pub struct Exit(pub u8, pub Option<Error>);

impl fmt::Display for Exit {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.1.as_ref().map_or(Ok(()), |error| write!(formatter, "{error:#}"))
    }
}

impl std::error::Error for Exit {}

/// For failures where perf's exit status is not 255.
pub trait WithExitCode<T> {
    fn exit_code(self, code: u8) -> Result<T>;
}

impl<T, E: Into<Error>> WithExitCode<T> for Result<T, E> {
    fn exit_code(self, code: u8) -> Result<T> {
        self.map_err(|error| Exit(code, Some(error.into())).into())
    }
}

/// A mistake on the command line.
pub fn usage_error(message: impl fmt::Display) -> Error {
    Exit(USAGE, Some(anyhow::anyhow!("{message:#}"))).into()
}

/// Prints the error, if any, and gives the exit status.
pub fn finish(result: Result<u8>) -> u8 {
    let error = match result {
        Ok(status) => return status,
        Err(error) => error,
    };
    let (status, cause) = match error.downcast_ref::<Exit>() {
        Some(Exit(status, None)) => return *status,
        Some(Exit(status, Some(cause))) => (*status, cause),
        None => (FAILURE, &error),
    };
    let mut io_errors = cause.chain().filter_map(|cause| cause.downcast_ref::<std::io::Error>());
    if io_errors.any(|error| error.kind() == ErrorKind::BrokenPipe) {
        return 0;
    }
    notice!("rperf: {error:#}");
    status
}

/// For what is large, when the process is about to end: freeing it would take a while. A fuzzer's process goes on.
pub fn abandon<T>(value: T) {
    if !cfg!(fuzzing) {
        std::mem::forget(value);
    }
}
