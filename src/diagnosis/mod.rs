//! What this machine and this user can do, and the command that lifts each limit.
