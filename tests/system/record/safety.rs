//! No recording is lost, and none ends up where it should not.

use std::os::unix::fs::{MetadataExt, lchown, symlink};

use nix::sys::signal::Signal;
use rperf::perfdata::RecordType;

use super::{Background, Recorded, record, wait_until, workshop};
use crate::support::{NOBODY, RPERF, Scratch, run};

#[test]
fn a_killed_recorder_leaves_a_readable_file() {
    let scratch = workshop();
    for options in ["-e cpu-clock", "-e cpu-clock -g -z", "-z -e cpu-clock,sched:sched_process_exit"] {
        let mut recorder = Background::recorder(&scratch, &format!("{options} ./work idle 0"));
        recorder.expect("ready");
        recorder.compute(50);
        let written = |event| Recorded::read(&scratch, "out.data").samples_of(event).len();
        wait_until("the samples were written", || written(0) > 100 && (!options.contains("sched") || written(1) == 1));
        recorder.stop(Signal::SIGKILL);

        let script = scratch.rperf("script -i out.data");
        assert!(script.stderr.contains("not finished"), "{script:?}");
        let lines = script.ok();
        assert!(lines.matches(" compute+").count() > 80 && lines.contains("cpu-clock"), "{lines}");
        assert_eq!(lines.contains("sched:sched_process_exit: comm=work"), options.contains("sched"), "{lines}");
        if !options.contains("-z") {
            for perf in [Scratch::perf, Scratch::old_perf] {
                assert_eq!(perf(&scratch, "script -i out.data").ok().lines().count(), written(0));
            }
        }
    }
}

#[test]
fn a_failed_write_is_an_error_and_keeps_what_was_written() {
    let scratch = workshop();
    scratch.shell("ulimit -f 100; $RPERF record -o out.data ./work spin 100000").fails_with("cannot write to out.data");
    let recorded = Recorded::read(&scratch, "out.data");
    assert!(recorded.samples().len() > 100);
    assert_eq!(scratch.perf("script -i out.data").ok().lines().count(), recorded.samples().len());
    scratch.rperf("record -o /dev/full true").fails_with("No space left");
    scratch.rperf("record -o /dev/null true").ok();
}

#[test]
fn a_closed_pipe_is_a_quiet_end() {
    let ended = workshop().shell("$RPERF record -o - ./work spin 100000 | head -c 1 > /dev/null");
    assert_eq!((ended.status, ended.stderr.as_str()), (0, ""));
}

#[test]
fn a_second_interrupt_gives_up_on_a_reader_that_has_stalled() {
    let script = "mkfifo stalled; exec 3<>stalled
        $RPERF record -q --call-graph dwarf -o stalled ./work spin 100000 & sleep 1
        kill $!; sleep 1; kill $!; wait $!";
    assert_eq!(workshop().shell(script).status, 143);
}

#[test]
fn a_failed_start_touches_nothing_and_a_good_one_keeps_the_last_file() {
    let scratch = Scratch::new();
    scratch.write("out.data", "newer");
    scratch.write("out.data.old", "older");
    for arguments in ["no-such-command", "no-such-command", "-p 4194303", "-e cpu-clock -b true"] {
        assert_ne!(scratch.rperf(&format!("record -o out.data {arguments}")).status, 0);
        assert_eq!([scratch.read("out.data"), scratch.read("out.data.old")], ["newer", "older"]);
    }
    record(&scratch, "true");
    assert_eq!(scratch.read("out.data.old"), "newer");
    assert_eq!(scratch.shell("ls -A | grep -v '^.cache$'").ok(), "out.data\nout.data.old\n");
}

#[test]
fn another_users_file_in_a_sticky_folder_is_refused_before_the_command_runs() {
    let scratch = Scratch::new();
    scratch.write("out.data", "theirs");
    scratch.shell("chmod +t .").ok();
    let mut command = scratch.plain_user(scratch.install_rperf(), "record -o out.data touch ran");
    run(&mut command).fails_with("belongs to another user");
    assert!(!scratch.path("ran").exists());
}

#[test]
fn a_second_recorder_is_refused() {
    let scratch = workshop();
    let mut first = Background::recorder(&scratch, "./work idle 0");
    first.expect("ready");
    scratch.rperf("record -o out.data touch ran").fails_with("another recorder is writing");
    first.compute(20);
    assert_eq!(first.wait(), 0);
    Recorded::read(&scratch, "out.data").assert_sampled_ms(20);
    assert!(!scratch.path("ran").exists());
}

#[test]
fn recordings_are_private_and_planted_links_are_not_followed() {
    let scratch = Scratch::new();
    let mode = |name| scratch.path(name).metadata().unwrap().mode() & 0o777;
    scratch.shell("umask 0; touch empty.data; $RPERF record -o empty.data true && $RPERF record -o new.data true").ok();
    assert_eq!([mode("empty.data"), mode("new.data")], [0o600; 2]);

    scratch.write("precious", "");
    for target in ["precious", "absent"] {
        let link = scratch.path(&format!("{target}.link"));
        symlink(target, &link).unwrap();
        lchown(&link, Some(NOBODY), None).unwrap();
        for line in ["record -o @ true", "stat -o @ true", "list -o @ sw"] {
            scratch.rperf(&line.replace('@', &format!("{target}.link"))).fails_with("a link that another user made");
        }
    }
    scratch.shell("$RPERF record -e cs -o p.data true; cp -a precious.link p.data.cs.dump").ok();
    scratch.rperf("script -i p.data --per-event-dump").fails_with("a link that another user made");
    scratch.rperf("stat -o p.data true").fails_with("it is a recording");
    assert!(scratch.rperf("stat -x, -e cs -o /dev/stdout true").ok().contains(",cs,"));
    std::fs::hard_link(scratch.path("precious"), scratch.path("hard.link")).unwrap();
    scratch.rperf("record -o hard.link true").ok();
    assert!(scratch.read("precious").is_empty() && !scratch.path("absent").exists());

    symlink("elsewhere.data", scratch.path("own.link")).unwrap();
    scratch.rperf("record -o own.link true").ok();
    assert_ne!(Recorded::read(&scratch, "elsewhere.data").count(RecordType::COMM), 0);
}

#[test]
fn after_sudo_the_invoking_user_reads_kernel_names() {
    let scratch = Scratch::new();
    let rperf = scratch.install_rperf();
    scratch.write("out.data", "earlier");
    scratch.write("empty.data", "");
    for name in ["out.data", "empty.data"] {
        let mut sudo = scratch.command(RPERF, &format!("record -o {name} -e syscalls:sys_enter_write,cpu-clock:k"));
        sudo.args(["dd", "if=/dev/zero", "of=/dev/null", "bs=1M", "count=2000"]);
        run(sudo.env("SUDO_UID", NOBODY.to_string()).env("SUDO_GID", NOBODY.to_string())).ok();
    }
    let owner = |name| scratch.path(name).metadata().unwrap().uid();
    assert_eq!([owner("out.data"), owner("out.data.old"), owner("empty.data")], [NOBODY, 0, 0]);
    let lines = run(&mut scratch.plain_user(rperf, "script -F ip,sym,dso -i out.data")).ok();
    let kernel: Vec<&str> = lines.lines().filter(|line| line.contains("[kernel.kallsyms]")).collect();
    assert!(kernel.len() > 10 && kernel.iter().all(|line| !line.contains("[unknown]")), "{lines}");
}

#[test]
fn a_limit_on_threads_is_named_and_costs_no_earlier_recording() {
    let scratch = Scratch::new();
    scratch.install_rperf();
    scratch.shell("chmod 777 .; $RPERF record -g -o perf.data true; chown 54321 perf.data").ok();
    let limited = |limit, line| {
        format!("prlimit --nproc={limit} setpriv --reuid 54321 --regid 54321 --clear-groups ./rperf {line}")
    };
    for (limit, line) in
        (1..=8).flat_map(|limit| ["report", "script", "record -g -o perf.data true"].map(|it| (limit, it)))
    {
        let before = std::fs::read(scratch.path("perf.data")).unwrap();
        let run = scratch.shell(&limited(limit, line));
        if run.status != 0 {
            run.fails_with("cannot ");
            assert!(before == std::fs::read(scratch.path("perf.data")).unwrap(), "{line} with {limit}");
        }
    }
    scratch.shell(&limited(2, "report")).fails_with("Raise 'ulimit -u'");
}

#[test]
fn a_deleted_or_hidden_file_is_written_through_its_descriptor() {
    let scratch = Scratch::new();
    scratch.rperf("record -o perf.data -e cs,page-faults true").ok();
    for line in ["record -o @ true", "stat -o @ true", "list -o @ sw", "export --format folded -o @"] {
        let script =
            format!("exec 7>gone; rm gone; $RPERF {} && test -s /dev/fd/7 && ls", line.replace('@', "/dev/fd/7"));
        assert_eq!(scratch.shell(&script).ok(), "perf.data\n", "{line}");
    }
    let hidden = "mkdir outer inner; echo keep >inner/out
        unshare -m sh -c 'mount --bind inner outer; $RPERF stat -x, -e cs -o /dev/stdout true' >outer/out";
    scratch.shell(hidden).ok();
    assert!(scratch.read("outer/out").contains(",cs,") && scratch.read("inner/out") == "keep\n");
}

#[test]
fn a_command_that_the_kernel_will_not_measure_is_named() {
    let scratch = workshop();
    let rperf = scratch.install_rperf();
    for (mode, reason) in [("755", None), ("711", Some("may not be read")), ("4755", Some("runs as another user"))] {
        scratch.shell(&format!("chmod {mode} work")).ok();
        let recorded = run(&mut scratch.plain_user(&rperf, "record -o out.data ./work spin 50"));
        assert_eq!(recorded.stderr.contains("(0 samples)"), reason.is_some(), "{}", recorded.stderr);
        for said in [recorded.stderr, run(&mut scratch.plain_user(&rperf, "stat ./work spin 1")).stderr] {
            assert!(reason.map_or(!said.contains("does not measure"), |reason| said.contains(reason)), "{said}");
        }
    }
}
