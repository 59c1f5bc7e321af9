//! Holding recorded stacks against chains that are known by construction. The guest suite uses this too.

use crate::support::Scratch;

/// The thread name under which a case of `chains.c` runs, and its deepest chain. `..` is code outside the program.
pub fn chain_of(case: &str) -> (&str, String) {
    let spin = "leaf step spin";
    let inner = match case {
        "threads" => return (case, format!("{spin} worker ..")),
        "executed" => return chain_of("replaced"),
        "plain" => format!("{spin} middle"),
        "sorting" => "leaf compare ..".to_owned(),
        "signalled" => format!("{spin} handler .."),
        "recursion" => spin.to_owned() + &" small".repeat(300),
        "overflow" => spin.to_owned() + &" large".repeat(300),
        "beyond" => spin.to_owned() + &" large".repeat(80),
        "forked" => format!("{spin} last_words child"),
        "loaded" => format!("{spin} in_plugin"),
        "generated" => format!("{spin} .."),
        "vdso" | "plt" => "..".to_owned(),
        _ => spin.to_owned(),
    };
    (case, format!("{inner} {case} main .. _start"))
}

pub struct Stack {
    pub thread: String,
    pub period: u64,
    pub event: String,
    /// The user functions, innermost first, without parameters.
    pub functions: Vec<String>,
}

/// The arguments of `script` whose output [`parse`] reads.
pub const SCRIPT: &str = "script -F comm,period,event,ip,sym --max-stack 1000 --no-inline";

pub fn parse(script: &str) -> Vec<Stack> {
    let stacks = script.split("\n\n").filter_map(|sample| {
        let mut lines = sample.trim().lines();
        let [thread, period, event] = lines.next()?.split_whitespace().collect::<Vec<_>>()[..] else { return None };
        let frames = lines.filter_map(|line| line.trim().split_once(' '));
        let user = frames.filter(|(address, _)| u64::from_str_radix(address, 16).unwrap() < 1 << 63);
        let functions = user.map(|(_, name)| name.split('(').next().unwrap().to_owned()).collect();
        Some(Stack { thread: thread.to_owned(), period: period.parse().unwrap(), event: event.to_owned(), functions })
    });
    stacks.collect()
}

/// The stacks of a file as stock perf reads and names them.
pub fn read_with_perf(scratch: &Scratch, file: &str) -> Vec<Stack> {
    parse(&scratch.perf(&format!("{SCRIPT} -f -i {file}")).ok())
}

/// The thread's stacks, with each run of functions that `chain` does not name as `..`.
pub fn in_terms_of<'a>(stacks: &'a [Stack], thread: &str, chain: &[&str]) -> Vec<Vec<&'a str>> {
    let stacks = stacks.iter().filter(|stack| stack.thread == thread).map(|stack| {
        let names = stack.functions.iter().map(|name| if chain.contains(&name.as_str()) { name } else { ".." });
        let mut names: Vec<_> = names.collect();
        names.dedup_by(|inner, outer| *inner == ".." && *outer == "..");
        names
    });
    stacks.collect()
}

/// Asserts that 99% of the thread's stacks are `chain` from some depth outwards, and that some have all of it.
#[track_caller]
pub fn assert_chain(build: &str, stacks: &[Stack], thread: &str, chain: &str) {
    let chain: Vec<_> = chain.split(' ').collect();
    let stacks = in_terms_of(stacks, thread, &chain);
    // Any function may be in a library call, such as the one that names the thread, or be handling the timer's signal.
    let is_right = |stack: &[&str]| match stack {
        [] | [".."] => false,
        ["..", rest @ ..] => chain.ends_with(rest),
        _ => chain.ends_with(stack),
    };
    let wrong: Vec<_> = stacks.iter().filter(|stack| !is_right(stack)).collect();
    let (count, total) = (wrong.len(), stacks.len());
    assert!(total >= 50 && count <= total / 100, "{build}, {thread}: {count} of {total} wrong: {:?}", wrong.first());
    // A leaf of two instructions is not always hit.
    assert!(stacks.iter().any(|stack| stack.ends_with(&chain[1..])), "{build}, {thread}: never as deep as {chain:?}");
}

/// Asserts that nearly all the thread's stacks are an unbroken part of `chain` that reaches `last` and no further.
#[track_caller]
pub fn assert_prefix(stacks: &[Stack], thread: &str, chain: &str, last: &str) {
    let chain: Vec<_> = chain.split(' ').collect();
    let stacks = in_terms_of(stacks, thread, &chain);
    let is_right = |stack: &[&str]| {
        // Any function may be handling the timer's signal.
        let own = stack.strip_prefix(&[".."]).unwrap_or(stack);
        own.last() == Some(&last) && (0..3).any(|skip| chain[skip..].starts_with(own))
    };
    let wrong: Vec<_> = stacks.iter().filter(|stack| !is_right(stack)).collect();
    assert!(
        stacks.len() >= 50 && wrong.len() <= stacks.len() / 100,
        "{} of {}: {:?}",
        wrong.len(),
        stacks.len(),
        wrong.first()
    );
}

/// The percentage of complete stacks that `record` printed.
#[track_caller]
pub fn complete_share(summary: &str) -> f64 {
    let line = summary.lines().find(|line| line.contains("call stacks are complete"));
    let share = line.and_then(|line| line.split_whitespace().find_map(|word| word.strip_suffix('%')?.parse().ok()));
    share.unwrap_or_else(|| panic!("no share of complete stacks in:\n{summary}"))
}

/// In the programs that throw, the frames of their own in each stack are the outer part of the true chain.
#[track_caller]
pub fn assert_no_false_frames_in_throw(what: &str, stacks: &[Stack]) {
    let true_chain = ["thrower", "passer", "catcher", "main"];
    for stack in stacks {
        let own: Vec<&str> = stack.functions.iter().map(String::as_str).filter(|it| true_chain.contains(it)).collect();
        assert!(true_chain.ends_with(&own), "{what}: {:?}", stack.functions);
    }
}
