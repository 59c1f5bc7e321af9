//! Each way of installing gives an rperf that works away from the checkout.
//!
//! The builds are unoptimized and share their dependencies, which keeps them short.

use std::path::{Path, PathBuf};
use std::process::Command;

use crate::support::{Scratch, project, run};

fn build_folder() -> PathBuf {
    Path::new(&std::env::var_os("RPERF_DEV_CACHE").unwrap_or("/var/cache/rperf-dev".into())).join("install")
}

fn builder(program: impl AsRef<Path>, folder: &Path, arguments: &str) -> Command {
    let mut command = Command::new(program.as_ref());
    command.args(arguments.split_whitespace()).current_dir(folder).env("CARGO_TARGET_DIR", build_folder());
    command.env("CARGO_PROFILE_DEV_DEBUG", "false").env("CARGO_INCREMENTAL", "0");
    command
}

/// Installs from `source`, removes the sources, and profiles a program.
fn assert_installs(scratch: &Scratch, source: &str) {
    run(&mut builder(
        "cargo",
        &scratch.path(""),
        &format!("install --quiet --locked --debug --root installed {source}"),
    ))
    .ok();
    std::fs::remove_dir_all(scratch.path("source")).unwrap();
    scratch.compile("cc -O2 -g", "workloads/spin.c");
    let rperf = |arguments| run(&mut scratch.command(scratch.path("installed/bin/rperf"), arguments)).ok();
    rperf("record -g -o perf.data ./spin 100");
    assert!(rperf("report").contains("[.] heavy"));
    assert!(rperf("flamegraph -o -").contains("<title>heavy ("));
    // Each source has a new path, so what was built from it is of no further use.
    run(&mut builder("cargo", &project(""), "clean --quiet -p rperf")).ok();
}

#[test]
fn cargo_installs_from_a_git_url() {
    let scratch = Scratch::new();
    let files = format!("git -C {} ls-files -z --cached --others --exclude-standard", project("").display());
    let copy = format!("{files} | tar -C {} --null --ignore-failed-read -cT - | tar -xC source", project("").display());
    let commit = "git init -q && git add -A && git -c user.name=test -c user.email=test@localhost commit -qm Sources";
    scratch.shell(&format!("mkdir source && {copy} && cd source && {commit}")).ok();
    assert_installs(&scratch, &format!("--git file://{} rperf", scratch.path("source").display()));
}

#[test]
fn cargo_installs_from_a_package() {
    let scratch = Scratch::new();
    run(&mut builder("cargo", &project(""), "package --quiet --locked --allow-dirty --no-verify")).ok();
    let package = build_folder().join(format!("package/rperf-{}.crate", env!("CARGO_PKG_VERSION")));
    scratch.shell(&format!("mkdir source && tar -xzf {} --strip-components 1 -C source", package.display())).ok();
    assert_installs(&scratch, "--path source");
}

#[test]
fn the_release_archive_works_in_an_empty_root() {
    let scratch = Scratch::new();
    let archive = run(builder(project("scripts/release"), &project(""), "--debug").arg(scratch.path(""))).ok();
    scratch.compile("cc -O2 -g -static", "workloads/spin.c");
    let unpack =
        format!("sha256sum -c *.sha256 && mkdir root && tar -xzf {} --strip-components 1 -C root", archive.trim());
    scratch.shell(&format!("{unpack} && mv spin root")).ok();

    let inside = |arguments: &str| run(&mut scratch.command("chroot", &format!("root /bin/rperf {arguments}"))).ok();
    inside("record -g -o perf.data /spin 100");
    let report = inside("report");
    assert!(report.contains("[.] heavy") && report.contains("[.] main"), "{report}");
    assert!(inside("flamegraph -o -").contains("<title>heavy ("));
    assert!(scratch.path("root/share/man/man1/rperf-record.1").exists());
    assert!(scratch.path("root/share/bash-completion/completions/rperf").exists());
}

#[test]
fn man_zsh_and_fish_read_the_manual() {
    let scratch = Scratch::new();
    scratch.rperf("manual share").ok();
    let pages = scratch.shell("for page in share/man/man1/*; do man --warnings -l $page || exit; done");
    assert_eq!(pages.stderr, "");
    assert!(pages.ok().contains("-F, --freq <hz>"));

    let fish = "source share/fish/vendor_completions.d/rperf.fish; complete -C 'rperf export --format sp'";
    assert!(run(scratch.command("fish", "-c").arg(fish)).ok().starts_with("speedscope"));
    // zsh completes only on a terminal, and reports a bad option list only then.
    let zsh = r#"zmodload zsh/zpty; zpty shell zsh -f
        zpty -w shell 'fpath+=share/zsh/site-functions; autoload compinit; compinit -u; print RE""ADY'
        zpty -r shell seen '*READY*'
        zpty -w shell $'rperf record --off-c\t\C-aprint -l DO""NE '
        zpty -r shell seen '*DONE*record*--off-c*'$'\n'; print -r -- $seen"#;
    let typed = run(scratch.command("timeout", "60 zsh -fc").arg(zsh)).ok();
    assert!(typed.contains("--off-cpu"), "{typed}");
}
