//! The kernel's tracing file system: where it is, and which tracepoints it offers.

use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};

use anyhow::{Context, Error, Result, anyhow, bail};
use glob::Pattern;
use nix::errno::Errno;
use nix::mount::{MsFlags, mount};
use nix::sys::statfs::{TRACEFS_MAGIC, statfs};

use super::procfs::number_field;
use crate::text::did_you_mean;

const USUAL_PLACE: &str = "/sys/kernel/tracing";

/// A mounted tracefs, or one of its instances.
#[derive(Clone, Debug)]
pub struct Tracefs {
    root: PathBuf,
}

/// A tracepoint's two-part name, displayed as `system:name`.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Tracepoint {
    pub system: String,
    pub name: String,
}

impl std::fmt::Display for Tracepoint {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(formatter, "{}:{}", self.system, self.name)
    }
}

impl Tracepoint {
    fn file(&self, file: &str) -> String {
        format!("events/{}/{}/{file}", self.system, self.name)
    }
}

impl Tracefs {
    pub fn at(root: PathBuf) -> Self {
        Self { root }
    }

    /// Finds tracefs, changing nothing. As in perf, `TRACEFS_PATH` overrides the search.
    pub fn mounted() -> Option<Self> {
        if let Some(root) = std::env::var_os("TRACEFS_PATH") {
            return Some(Self::at(root.into()));
        }
        let is_tracefs = |path: &PathBuf| statfs(path).is_ok_and(|found| found.filesystem_type() == TRACEFS_MAGIC);
        let usual = Some(PathBuf::from(USUAL_PLACE)).filter(is_tracefs);
        usual.or_else(|| mount_points().into_iter().find(is_tracefs)).map(Self::at)
    }

    /// Finds tracefs, or mounts it.
    pub fn find() -> Result<Self> {
        if let Some(found) = Self::mounted() {
            return Ok(found);
        }
        let flags = MsFlags::MS_NOSUID | MsFlags::MS_NODEV | MsFlags::MS_NOEXEC;
        match mount(Some("nodev"), USUAL_PLACE, Some("tracefs"), flags, None::<&str>) {
            Ok(()) => Ok(Self::at(USUAL_PLACE.into())),
            // Another process has just mounted it.
            Err(Errno::EBUSY) => Ok(Self::at(USUAL_PLACE.into())),
            Err(Errno::ENODEV) => bail!("this kernel has no tracefs: it was built without CONFIG_TRACING"),
            Err(Errno::ENOENT) => {
                bail!("{USUAL_PLACE} is missing: /sys is not mounted, or the kernel was built without CONFIG_TRACING")
            }
            Err(error) => bail!(
                "tracefs is not mounted, and this user cannot mount it ({}).\n\
                 Run 'sudo mount -t tracefs nodev {USUAL_PLACE}'; a container needs the host's {USUAL_PLACE} as a volume.",
                error.desc()
            ),
        }
    }

    pub fn root(&self) -> &Path {
        &self.root
    }

    pub fn path(&self, file: &str) -> PathBuf {
        self.root.join(file)
    }

    pub fn read(&self, file: &str) -> Result<Vec<u8>> {
        std::fs::read(self.path(file)).map_err(|error| self.explain(error, "read", file))
    }

    pub fn read_text(&self, file: &str) -> Result<String> {
        self.read(file).map(|bytes| String::from_utf8_lossy(&bytes).into_owned())
    }

    /// Replaces a setting.
    pub fn write(&self, file: &str, value: &str) -> Result<()> {
        std::fs::write(self.path(file), format!("{value}\n")).map_err(|error| self.explain(error, "write", file))
    }

    /// Whether a file is known to be missing, and not just out of reach.
    pub fn lacks(&self, file: &str) -> bool {
        self.path(file).try_exists().is_ok_and(|exists| !exists)
    }

    pub fn has_tracer(&self, name: &str) -> Result<bool> {
        Ok(self.read_text("available_tracers")?.split_whitespace().any(|tracer| tracer == name))
    }

    pub fn is_on(&self, option: &str) -> bool {
        self.read(&format!("options/{option}")).is_ok_and(|value| value.starts_with(b"1"))
    }

    pub fn instances(&self) -> Result<Vec<Self>> {
        Ok(self.folders("instances")?.iter().map(|name| Self::at(self.path("instances").join(name))).collect())
    }

    /// The CPUs that can have a buffer.
    pub fn cpus(&self) -> Vec<u32> {
        let folders = self.folders("per_cpu").unwrap_or_default();
        folders.iter().filter_map(|name| name.strip_prefix("cpu")?.parse().ok()).collect()
    }

    /// A count such as `overrun`, over the buffers of all CPUs.
    pub fn buffer_statistic(&self, key: &str) -> u64 {
        let of_cpu = |cpu| number_field::<u64>(&self.read(&format!("per_cpu/cpu{cpu}/stats")).ok()?, key);
        self.cpus().into_iter().filter_map(of_cpu).sum()
    }

    /// Adds the file's name to an error, and the remedy if it is about permission.
    pub fn explain(&self, error: io::Error, action: &str, file: &str) -> Error {
        let (path, root) = (self.path(file), self.root.display());
        if error.kind() != ErrorKind::PermissionDenied {
            Error::new(error).context(format!("cannot {action} {}", path.display()))
        } else if nix::unistd::geteuid().is_root() {
            anyhow!(
                "no permission to {action} {}, even for root: see /sys/kernel/security/lockdown, \
                 and whether a container or a security module hides tracefs",
                path.display()
            )
        } else {
            anyhow!(
                "no permission to {action} {}.\n\
                 Run as root, or open tracefs to your group: 'sudo mount -o remount,mode=750,gid={} {root}'",
                path.display(),
                nix::unistd::getegid()
            )
        }
    }

    /// Every tracepoint, sorted.
    pub fn tracepoints(&self) -> Result<Vec<Tracepoint>> {
        let mut all = Vec::new();
        for system in self.folders("events")? {
            all.extend(self.in_system(&system)?);
        }
        Ok(all)
    }

    /// The tracepoints that two globs match, sorted. It is an error if there are none.
    pub fn matching(&self, system: &str, name: &str) -> Result<Vec<Tracepoint>> {
        let pattern = |glob| Pattern::new(glob).with_context(|| format!("'{glob}' is not a valid glob"));
        let (systems, names) = (pattern(system)?, pattern(name)?);
        let mut found = Vec::new();
        for system in self.folders("events")?.iter().filter(|system| systems.matches(system)) {
            found.extend(self.in_system(system)?.into_iter().filter(|tracepoint| names.matches(&tracepoint.name)));
        }
        if found.is_empty() {
            let all = self.tracepoints()?;
            let wanted = format!("{system}:{name}");
            let hint = match all.iter().find(|other| other.name == name) {
                Some(elsewhere) => format!("; did you mean '{elsewhere}'?"),
                None => did_you_mean(&wanted, all.iter().map(Tracepoint::to_string)),
            };
            bail!("this kernel has no tracepoint '{wanted}'{hint}\n'rperf list tracepoint' lists those it has.");
        }
        Ok(found)
    }

    /// The number that goes in an event's `config`.
    pub fn id(&self, tracepoint: &Tracepoint) -> Result<u64> {
        let text = self.read_text(&tracepoint.file("id"))?;
        text.trim().parse().with_context(|| format!("the id of {tracepoint} is not a number"))
    }

    /// The tracepoints that have these ids, sorted. It reads ids until it has found them all.
    pub fn with_ids(&self, ids: &[u64]) -> Result<Vec<Tracepoint>> {
        let mut missing: hashbrown::HashSet<u64> = ids.iter().copied().collect();
        let mut found = Vec::new();
        for system in self.folders("events")? {
            if missing.is_empty() {
                break;
            }
            let wanted = |tracepoint: &Tracepoint| self.id(tracepoint).is_ok_and(|id| missing.remove(&id));
            found.extend(self.in_system(&system)?.into_iter().filter(wanted));
        }
        Ok(found)
    }

    /// The text that describes a tracepoint's fields and how to print them.
    pub fn format(&self, tracepoint: &Tracepoint) -> Result<Vec<u8>> {
        self.read(&tracepoint.file("format"))
    }

    fn in_system(&self, system: &str) -> Result<Vec<Tracepoint>> {
        let names = self.folders(&format!("events/{system}"))?;
        let tracepoints = names.into_iter().map(|name| Tracepoint { system: system.to_owned(), name });
        // Only among the tracers' own events are there some that cannot be opened.
        Ok(tracepoints.filter(|tracepoint| system != "ftrace" || self.path(&tracepoint.file("id")).exists()).collect())
    }

    fn folders(&self, folder: &str) -> Result<Vec<String>> {
        let entries = std::fs::read_dir(self.path(folder)).map_err(|error| self.explain(error, "read", folder))?;
        let folders = entries.flatten().filter(|entry| entry.file_type().is_ok_and(|kind| kind.is_dir()));
        let mut names: Vec<String> = folders.filter_map(|entry| entry.file_name().into_string().ok()).collect();
        names.sort();
        Ok(names)
    }
}

/// Where tracefs is mounted, then where debugfs would mount it.
fn mount_points() -> Vec<PathBuf> {
    let mounts = std::fs::read("/proc/self/mounts").unwrap_or_default();
    let mounts = String::from_utf8_lossy(&mounts);
    let of_type = |wanted: &'static str| {
        mounts.lines().filter_map(move |line| match line.split(' ').collect::<Vec<_>>()[..] {
            [_, place, kind, ..] if kind == wanted => Some(PathBuf::from(place.replace(r"\040", " "))),
            _ => None,
        })
    };
    of_type("tracefs").chain(of_type("debugfs").map(|debugfs| debugfs.join("tracing"))).collect()
}
