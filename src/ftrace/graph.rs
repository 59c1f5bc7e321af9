//! The lines of the function_graph tracer, with the task's column and the names after closing braces.
//!
//! ```text
//!  0)     cat-90     |               |  vfs_read() {
//!  0)     cat-90     |   1.152 us    |    rw_verify_area(); /* ret=0x0 */
//!  0)     cat-90     | + 13.279 us   |  } /* vfs_read ret=0x3 */
//! ```

/// The least width of the task's column. The name in it may hold a `|`.
const TASK_WIDTH: usize = 14;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Step {
    Enter,
    /// A call that makes no others.
    Leaf,
    Return,
}

#[derive(Debug, PartialEq, Eq)]
pub(super) struct Line<'a> {
    /// The thread's id, and for the idle threads, which share one, the CPU.
    pub task: (u32, u32),
    pub nanoseconds: Option<u64>,
    pub depth: usize,
    pub step: Step,
    /// With ` [module]` after it, if it is in one.
    pub function: &'a str,
    /// The return register.
    pub result: Option<u64>,
    /// The columns and the indentation.
    pub margin: &'a str,
    /// What follows them, without any comment.
    pub call: &'a str,
}

impl<'a> Line<'a> {
    /// Gives `None` for what is no call or return: task switches, interrupt marks and notes of lost events.
    pub fn parse(line: &'a str) -> Option<Self> {
        let (before, rest) = line.split_once(") ")?;
        let cpu = before.rsplit(' ').next()?.parse().ok()?;
        let (task, rest) =
            rest.split_at(TASK_WIDTH + rest.as_bytes().get(TASK_WIDTH..)?.iter().position(|byte| *byte == b'|')?);
        let tid = task.rsplit_once('-')?.1.trim_end().parse().ok()?;
        let (mut duration, mut body) = rest[1..].split_once('|')?;
        // A time before the CPU comes with a column of interrupt state.
        if before.contains('|') {
            (duration, body) = body.split_once('|')?;
        }
        let text = body.trim_start();
        let (call, comment) = text.split_once(" /* ").unwrap_or((text, ""));
        let comment = comment.split(" */").next()?;
        let (comment, result) = match comment.rsplit_once("ret=").or_else(|| comment.rsplit_once("= ")) {
            Some((comment, result)) => (comment.trim_end(), parse_result(result)),
            None => (comment, None),
        };
        let (step, function) = match call.as_bytes() {
            b"}" => (Step::Return, comment),
            [.., b')', b';'] => (Step::Leaf, call.split_once('(')?.0),
            [.., b')', b' ', b'{'] => (Step::Enter, call.split_once('(')?.0),
            _ => return None,
        };
        Some(Self {
            task: (tid, if tid == 0 { cpu } else { 0 }),
            nanoseconds: parse_duration(duration),
            depth: (body.len() - text.len()).saturating_sub(2) / 2,
            step,
            function,
            result,
            margin: &line[..line.len() - text.len()],
            call,
        })
    }
}

/// Each function that returns in some lines, with the nanoseconds that it took.
pub(super) fn durations(lines: &str) -> impl Iterator<Item = (&str, u64)> {
    lines.lines().filter_map(Line::parse).filter_map(|line| Some((line.function, line.nanoseconds?)))
}

fn parse_result(text: &str) -> Option<u64> {
    match text.strip_prefix("0x") {
        Some(digits) => u64::from_str_radix(digits, 16).ok(),
        None => text.parse::<i64>().ok().map(|value| value as u64),
    }
}

/// Parses ` + 13.279 us `. Long durations have fewer decimals, or none.
fn parse_duration(column: &str) -> Option<u64> {
    let number = column.trim_end().strip_suffix(" us")?.rsplit(' ').next()?;
    number.parse::<f64>().ok().map(|microseconds| (microseconds * 1e3).round() as u64)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn summary(line: &str) -> Option<String> {
        let Line { task, nanoseconds, depth, step, function, result, .. } = Line::parse(line)?;
        Some(format!("{task:?} {nanoseconds:?} {depth} {step:?} {function} {result:x?}"))
    }

    #[test]
    fn each_kernels_lines_parse() {
        for (line, expected) in [
            (" 0)     cat-90     |               |  f() {", "(90, 0) None 0 Enter f None"),
            (
                " 1)    <idle>-0    |   1.152 us    |    g [xfs](); /* = 0x2a */",
                "(0, 1) Some(1152) 1 Leaf g [xfs] Some(2a)",
            ),
            (" 0)   a|b) -c-90   | $ 1234567 us  |  } /* f ret=0x3 */", "(90, 0) Some(1234567000) 0 Return f Some(3)"),
            (
                " 0) kworker-1234567 | * 12345.67 us |  } /* f.isra.0 */",
                "(1234567, 0) Some(12345670) 0 Return f.isra.0 None",
            ),
            (
                " 0)     cat-90     |   0.100 us    |  f(a=1); /* <-g+0x1/0x9 ret=-1 */",
                "(90, 0) Some(100) 0 Leaf f Some(ffffffffffffffff)",
            ),
            (
                "   67.5 |   0)     cat-186    |  ...1. | + 10.425 us   |      } /* f */",
                "(186, 0) Some(10425) 2 Return f None",
            ),
        ] {
            assert_eq!(summary(line).as_deref(), Some(expected), "{line}");
        }
        for other in [" 0)     cat-90     |   ==========> |", " 0)  cat-90  =>  sh-1 ", "CPU:1 [LOST 5 EVENTS]", ""] {
            assert_eq!(summary(other), None);
        }
    }
}
