//! The programs that users open rperf's files with.

use std::ffi::OsStr;
use std::net::TcpListener;
use std::process::Command;
use std::sync::LazyLock;
use std::time::Instant;

use serde::Deserialize;
use serde_json::Value;

use crate::support::{Scratch, project, run};

fn installed(script: &str, arguments: &[&str]) -> String {
    run(Command::new(project(script)).args(arguments)).ok().trim().to_owned()
}

pub static INFERNO: LazyLock<String> = LazyLock::new(|| installed("scripts/install-tool", &["inferno"]));
pub static CARGO_FLAMEGRAPH: LazyLock<String> = LazyLock::new(|| installed("scripts/install-tool", &["flamegraph"]));
static NODE_MODULES: LazyLock<String> = LazyLock::new(|| installed("scripts/install-readers", &[]));

/// What Chromium shows.
#[derive(Debug, Deserialize)]
pub struct Page {
    pub frames: Vec<Frame>,
    pub matched: String,
    pub details: String,
    pub scripts: usize,
}

#[derive(Debug, Deserialize)]
pub struct Frame {
    pub name: String,
    pub text: String,
    pub width: f64,
    pub fill: String,
}

impl Page {
    /// The widest frame of that name.
    pub fn frame(&self, name: &str) -> Option<&Frame> {
        self.frames.iter().filter(|frame| frame.name == name).max_by(|left, right| left.width.total_cmp(&right.width))
    }
}

/// The page as it opens, and after each step. Its script must raise no error and no dialog.
pub fn browse(scratch: &Scratch, svg: &str, steps: &[impl AsRef<OsStr>]) -> Vec<Page> {
    let output = run(scratch.command("node", "").arg(project("tests/programs/views/browse.js")).arg(svg).args(steps));
    let mut result: Value = serde_json::from_str(&output.ok()).unwrap();
    assert_eq!(result["problems"], Value::Array(Vec::new()));
    serde_json::from_value(result["states"].take()).unwrap()
}

pub fn pprof(scratch: &Scratch, arguments: &str) -> String {
    run(&mut scratch.command("go", &format!("tool pprof {arguments}"))).ok()
}

/// The file, once speedscope's schema has accepted it.
pub fn speedscope(scratch: &Scratch, file: &str) -> Value {
    let check =
        "const check = new (require('ajv'))().compile(require('speedscope/dist/release/file-format-schema.json'));
        if (!check(JSON.parse(fs.readFileSync(process.argv[1])))) throw JSON.stringify(check.errors);";
    run(scratch.command("node", "-e").args([check, file]).env("NODE_PATH", &*NODE_MODULES)).ok();
    serde_json::from_str(&scratch.read(file)).unwrap()
}

/// The Firefox Profiler's own list of the functions of the file's first thread.
pub fn firefox_functions(scratch: &Scratch, file: &str) -> Vec<Value> {
    let program = format!("{}/@firefox-devtools/profiler-cli/dist/profiler-cli.js", *NODE_MODULES);
    let profiler = |arguments: &str| scratch.command("node", &format!("{program} {arguments} --session test"));
    // In place of Mozilla's symbol server, which a file with all its names does not need.
    let server = TcpListener::bind("127.0.0.1:0").unwrap();
    // Its `load` command gives the daemon half a second to start, which is too little on a busy machine.
    let load =
        format!("--daemon {} --symbol-server http://{}", scratch.path(file).display(), server.local_addr().unwrap());
    let (mut daemon, started) = (profiler(&load).spawn().unwrap(), Instant::now());
    // A client that finds half a session removes it.
    while !scratch.path(".profiler-cli/current.txt").exists() && started.elapsed().as_secs() < 30 {
        std::thread::sleep(std::time::Duration::from_millis(20));
    }
    let functions = loop {
        let answer = run(&mut profiler("thread functions --thread t-0 --limit 1000 --json"));
        if answer.status == 0 || started.elapsed().as_secs() > 60 {
            break answer;
        }
    };
    daemon.kill().and_then(|()| daemon.wait()).unwrap();
    let mut listed: Value = serde_json::from_str(&functions.ok()).unwrap();
    serde_json::from_value(listed["functions"].take()).unwrap()
}
