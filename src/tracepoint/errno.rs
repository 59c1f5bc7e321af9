//! The names of the kernel's error numbers.

use nix::errno::Errno;

/// Those that never reach a program, from 512 on.
const INTERNAL: &str = "ERESTARTSYS ERESTARTNOINTR ERESTARTNOHAND ENOIOCTLCMD ERESTART_RESTARTBLOCK EPROBE_DEFER \
    EOPENSTALE ENOPARAM - EBADHANDLE ENOTSYNC EBADCOOKIE ENOTSUPP ETOOSMALL ESERVERFAULT EBADTYPE EJUKEBOX EIOCBQUEUED \
    ERECALLCONFLICT ENOGRACE";

/// `-ENOENT` for -2, and `None` for a value that is no negative errno.
pub fn errno_name(value: i64) -> Option<String> {
    let number = i32::try_from(value.checked_neg()?).ok().filter(|number| *number > 0)?;
    match Errno::from_raw(number) {
        Errno::UnknownErrno => {
            let name = INTERNAL.split(' ').nth((number as usize).checked_sub(512)?)?;
            (name != "-").then(|| format!("-{name}"))
        }
        errno => Some(format!("-{errno:?}")),
    }
}
