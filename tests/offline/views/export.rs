use rperf::perfdata::CpuMode;
use rperf::perfdata::Sample;
use serde_json::{Value, json};

use super::{FUNCTIONS, builder, example, named, with_waiting};
use crate::support::{RPERF, Scratch, run};

fn json(scratch: &Scratch, options: &str) -> Value {
    serde_json::from_str(&named(scratch, &format!("export {options}")).ok()).unwrap()
}

#[test]
fn folded_stacks_carry_their_periods() {
    let scratch = example();
    let folded = |options: &str| named(&scratch, &format!("export --format folded {options}")).ok();
    assert_eq!(folded(""), "app;main 1000\napp;main;parse 1000\napp;main;parse;read 5000\napp;main;write 3000\n");
    assert_eq!(folded("-S write --root pid -i perf.data --input perf.data"), "app-100;main;write 6000\n");
    assert_eq!(folded("-S write --root tid --annotate"), "app-100/100;main_[k];write_[k] 3000\n");
    assert_eq!(folded("-S read --root none --max-stack 2"), "parse;read 5000\n");
    assert_eq!(folded("--ignore-callees parse -S read --root none"), "main;parse 5000\n");
    assert_eq!(folded("-o stacks.txt"), "");
    assert_eq!(scratch.read("stacks.txt"), folded(""));
}

/// `flamegraph` and `export` take these from `report`.
#[test]
fn filters_pick_samples() {
    let (scratch, mut builder) = (Scratch::new(), builder(&["cpu-clock", "start", "stop"]));
    builder.stack("read", 1).event(1).stack("rare", 1).event(0).thread(200, 201).comm(b"other");
    (builder.who.cpu, builder.who.time) = (1, 5_000_000_000);
    builder.stack("write", 2).event(2).stack("rare", 1).event(0).thread(100, 100);
    builder.who.cpu = 0;
    builder.map(CpuMode::User, 0x1000, 0x1000, 0, b"/missing/libgone.so");
    builder.sample(Sample { misc: CpuMode::User as u16, ip: 0x1100, period: 7, ..Sample::default() });
    builder.save(&scratch, "perf.data");
    let folded = |options: &str| named(&scratch, &format!("export --format folded {options}")).ok();
    for options in
        ["--comms other", "--pid 200", "--tid 201", "--cpu 1", "--symbols write", "--switch-on start --switch-off stop"]
    {
        assert_eq!(folded(options), "other;write 2000\n", "{options}");
    }
    assert_eq!(folded("--switch-on start --show-on-off-events -e start"), "app;rare 1000\n");
    assert_eq!(folded("--time ,2"), "app;read 1000\n");
    assert_eq!(folded("--dsos libgone.so"), "app;[libgone.so] 7\n");
    assert_eq!(folded("--hide-unresolved -c app"), "app;read 1000\n");
}

#[test]
fn speedscope_gets_a_profile_for_each_event() {
    let scratch = Scratch::new();
    with_waiting(&scratch, "perf.data");
    let file = json(&scratch, "--format speedscope --root none");
    assert_eq!(file["shared"]["frames"], json!([{"name": "main"}, {"name": "parse"}, {"name": "idle"}]));
    let expected = json!({"type": "sampled", "name": "offcpu-time", "unit": "nanoseconds", "startValue": 0,
        "endValue": 3_000_000, "samples": [[0, 2]], "weights": [3_000_000]});
    assert_eq!(file["profiles"][1], expected);
    assert_eq!(json(&scratch, "--format speedscope --wall")["profiles"][0]["weights"], json!([3_000_000, 1_000_000]));
}

#[test]
fn firefox_gets_each_threads_samples_in_time() {
    let (scratch, mut builder) = (Scratch::new(), builder(&["cpu-clock"]));
    builder.stack("main;read", 2).thread(100, 101).comm(b"worker");
    builder.who.time = 1_005_002_000;
    builder.stack("write", 1).thread(100, 100).stack("main", 1).save(&scratch, "perf.data");
    let file = json(&scratch, "--format firefox");
    let [main, worker] = [0, 1].map(|index| &file["threads"][index]);
    assert_eq!((&main["name"], &worker["name"], &worker["tid"]), (&json!("app"), &json!("worker"), &json!("101")));
    assert_eq!(
        main["samples"]["timeDeltas"],
        json!([0, 0.001, 5]).as_array().unwrap().iter().map(Value::as_f64).collect::<Value>()
    );
    assert_eq!((&main["samples"]["stack"], &main["samples"]["weight"]), (&json!([1, 1, 0]), &json!([1, 1, 1])));
    assert_eq!(worker["samples"]["timeDeltas"][0].as_f64(), Some(5.0));

    scratch.write("copy", builder.file_bytes());
    let both = json(&scratch, "--format firefox -i perf.data -i copy");
    let processes = both["threads"].as_array().unwrap().iter().map(|thread| thread["processName"].as_str().unwrap());
    assert_eq!(processes.collect::<Vec<_>>(), ["app (perf.data)", "app (perf.data)", "app (copy)", "app (copy)"]);
}

#[test]
fn one_thread_and_many_write_the_same_bytes() {
    let (scratch, mut builder) = (Scratch::new(), builder(&["cpu-clock"]));
    for number in 0..30_000_usize {
        let name = |step: usize| FUNCTIONS[number * number / step % FUNCTIONS.len()];
        builder.thread(100, 100 + (number % 7) as i32).stack(&[name(7), name(11), name(1013)].join(";"), 1);
        if number % 500 == 0 {
            builder.round();
        }
    }
    builder.save(&scratch, "perf.data");
    let exports = ["folded", "pprof", "firefox", "speedscope"].map(|format| format!("export --format {format}"));
    for line in exports.iter().map(String::as_str).chain(["flamegraph -o -", "diff --children perf.data perf.data"]) {
        let [one, many] = ["1", "6"].map(|threads| {
            run(scratch.command(RPERF, &format!("{line} --kallsyms kallsyms")).env("RPERF_THREADS", threads))
        });
        assert!(one.status == 0 && one.bytes.len() > 200 && one.bytes == many.bytes, "{line}: {}", one.stderr);
    }
}

#[test]
fn mistakes_are_named() {
    let scratch = example();
    scratch.rperf("export").fails_with("choose a --format");
    scratch.rperf("export --format prof").fails_with("did you mean 'pprof'");
    scratch.rperf("export --format folded perf.data").fails_with("name a recording with -i");
    scratch.rperf("export --format pprof --root pid").fails_with("--root is not for this format");
    scratch.rperf("export --format firefox --annotate").fails_with("--annotate is for --format folded");
    scratch.rperf("export --format firefox -c nobody").fails_with("none pass the filters");
}
