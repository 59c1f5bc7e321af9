//! What the suites share: running rperf and perf, scratch folders, test programs and guests.

// Each suite uses a different part.
#![allow(dead_code)]

pub mod builder;
pub mod commands;

use std::ffi::OsStr;
use std::os::unix::fs::PermissionsExt;
use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::sync::LazyLock;

pub const RPERF: &str = env!("CARGO_BIN_EXE_rperf");
/// The perf 6.1 that Debian 12 installs.
pub const OLD_PERF: &str = "/usr/bin/perf";
pub const NOBODY: u32 = 65534;

pub static REFERENCE_PERF: LazyLock<String> =
    LazyLock::new(|| run(&mut Command::new(project("scripts/reference-perf"))).ok().trim().to_owned());

pub fn project(path: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join(path)
}

/// The folder of recordings from other people's machines.
pub fn shared_recordings() -> PathBuf {
    let folder = std::env::var_os("RPERF_RECORDINGS").map_or_else(|| project("../shared/recordings"), PathBuf::from);
    assert!(folder.is_dir(), "{} is missing; RPERF_RECORDINGS names another folder", folder.display());
    folder
}

/// How a command ended.
#[derive(Debug)]
pub struct Run {
    pub line: String,
    /// 128 plus the signal, if one ended it.
    pub status: i32,
    pub bytes: Vec<u8>,
    pub stdout: String,
    pub stderr: String,
}

impl Run {
    /// Asserts success, and gives stdout.
    #[track_caller]
    pub fn ok(self) -> String {
        assert_eq!(self.status, 0, "{}\n{}{}", self.line, self.stdout, self.stderr);
        self.stdout
    }

    /// Asserts a failure, not a crash, whose message contains `cause`. Gives the status.
    #[track_caller]
    pub fn fails_with(self, cause: &str) -> i32 {
        let Self { line, status, stderr, .. } = self;
        assert!(status != 0 && !stderr.contains("panicked"), "{line} exited with {status}\n{stderr}");
        assert!(stderr.contains(cause), "{line} did not say '{cause}':\n{stderr}");
        status
    }
}

pub fn run(command: &mut Command) -> Run {
    let line = format!("{command:?}");
    let output = command.output().unwrap_or_else(|error| panic!("{line}: {error}"));
    Run {
        line,
        status: output.status.code().unwrap_or_else(|| 128 + output.status.signal().unwrap()),
        stdout: String::from_utf8_lossy(&output.stdout).into_owned(),
        stderr: String::from_utf8_lossy(&output.stderr).into_owned(),
        bytes: output.stdout,
    }
}

/// Asserts equality, and shows the first differences if not.
#[track_caller]
pub fn assert_same_text(what: &str, expected: &str, actual: &str) {
    if expected != actual {
        let diff =
            similar::TextDiff::configure().timeout(std::time::Duration::from_secs(2)).diff_lines(expected, actual);
        let diff = diff.unified_diff().header("expected", "actual").to_string();
        panic!("{what}\n{}", diff.lines().take(60).collect::<Vec<_>>().join("\n"));
    }
}

/// A folder that is the working and home directory of the commands run in it. Any user may write there.
pub struct Scratch(tempfile::TempDir);

impl Scratch {
    pub fn new() -> Self {
        // Guests hide /tmp, and a plain user may be unable to reach the checkout.
        let folder = tempfile::Builder::new().prefix("rperf-test-").tempdir_in("/var/tmp").unwrap();
        std::fs::set_permissions(folder.path(), PermissionsExt::from_mode(0o777)).unwrap();
        Self(folder)
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    pub fn write(&self, name: &str, contents: impl AsRef<[u8]>) -> PathBuf {
        let path = self.path(name);
        std::fs::create_dir_all(path.parent().unwrap()).unwrap();
        std::fs::write(&path, contents).unwrap();
        path
    }

    pub fn read(&self, name: &str) -> String {
        std::fs::read_to_string(self.path(name)).unwrap()
    }

    /// `arguments` is split at spaces; add any that hold spaces with `arg`.
    pub fn command(&self, program: impl AsRef<OsStr>, arguments: &str) -> Command {
        let mut command = Command::new(program);
        command.args(arguments.split_whitespace()).current_dir(self.0.path()).stdin(Stdio::null());
        command.env("HOME", self.0.path()).env("LC_ALL", "C").env("TZ", "UTC").env("DEBUGINFOD_URLS", "");
        command.env_remove("XDG_CACHE_HOME").env_remove("SUDO_UID").env_remove("SUDO_GID");
        command
    }

    pub fn rperf(&self, arguments: &str) -> Run {
        run(&mut self.command(RPERF, arguments))
    }

    pub fn perf(&self, arguments: &str) -> Run {
        run(&mut self.command(&*REFERENCE_PERF, arguments))
    }

    pub fn old_perf(&self, arguments: &str) -> Run {
        run(&mut self.command(OLD_PERF, arguments))
    }

    /// Puts rperf in the folder as `./rperf`, where guests and other users can run it.
    pub fn install_rperf(&self) -> PathBuf {
        let path = self.path("rperf");
        if !path.exists() && std::fs::hard_link(RPERF, &path).is_err() {
            run(Command::new("cp").arg(RPERF).arg(&path)).ok();
        }
        path
    }

    /// A command that runs as a user with no privileges.
    pub fn plain_user(&self, program: impl AsRef<OsStr>, arguments: &str) -> Command {
        let mut command = self.command(program, arguments);
        command.uid(NOBODY).gid(NOBODY);
        command
    }

    /// Runs a bash script in which `$RPERF` is set.
    pub fn shell(&self, script: &str) -> Run {
        run(self.command("bash", "-o pipefail -c").arg(script).env("RPERF", RPERF))
    }

    /// Builds `tests/programs/SOURCE` with `compiler`, such as `cc -O2`, into a program named after the source.
    pub fn compile(&self, compiler: &str, source: &str) -> PathBuf {
        let source = project("tests/programs").join(source);
        let program = self.0.path().join(source.file_stem().unwrap());
        let (compiler, flags) = compiler.split_once(' ').unwrap_or((compiler, ""));
        run(Command::new(compiler).arg(&source).args(flags.split_whitespace()).arg("-o").arg(&program)).ok();
        program
    }

    /// Runs a shell script as root in one of `scripts/guest`'s machines, with rperf as `./rperf`.
    pub fn guest(&self, kind: &str, script: &str) -> Run {
        if kind == "arm" {
            let built = run(&mut Command::new(project("scripts/build-arm64"))).ok();
            std::fs::copy(built.trim(), self.path("rperf")).unwrap();
        } else {
            self.install_rperf();
        }
        run(Command::new(project("scripts/guest")).args([kind, script]).current_dir(self.0.path()))
    }
}
