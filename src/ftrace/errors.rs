//! The call paths that end in a negative errno.
//!
//! The kernel records the return register of every function, even of one that returns nothing. So a value counts as an
//! error if the function's type can hold one or, where the type is unknown, if the caller fails with the same error.

use std::io::{self, Write};
use std::path::PathBuf;

use hashbrown::HashMap;

use super::Reader;
use super::btf::{ReturnTypes, Returns};
use super::graph::{Line, Step};
use crate::tracepoint::errno_name;

#[derive(Default)]
struct Call {
    depth: usize,
    function: String,
    /// The name with its arguments.
    text: String,
    opening_margin: String,
    /// The margin of the line that ends it, if that was seen.
    closing_margin: Option<String>,
    errno: Option<String>,
    /// Whether the function's type says that `errno` is one.
    is_certain: bool,
    /// Whether it, or a call below it, certainly failed.
    leads_to_certain: bool,
    /// Only those that may be shown.
    calls: Vec<Call>,
    /// What the latest of all its calls left in the return register.
    latest_result: Option<u64>,
}

impl Call {
    fn starting_at(line: &Line<'_>) -> Self {
        let text = match line.step {
            Step::Return => format!("{}()", line.function),
            _ => line.call.trim_end_matches([' ', '{', ';']).to_owned(),
        };
        Self {
            depth: line.depth,
            function: line.function.into(),
            text,
            opening_margin: line.margin.into(),
            ..Self::default()
        }
    }

    /// Drops the unconfirmed errors, given the caller's. Gives whether anything is left to show.
    fn confirm(&mut self, callers: Option<&str>) -> bool {
        self.errno.take_if(|errno| !self.is_certain && Some(errno.as_str()) != callers);
        self.calls.retain_mut(|call| call.confirm(self.errno.as_deref()));
        self.errno.is_some() || !self.calls.is_empty()
    }

    fn write(&self, colour: bool, out: &mut dyn Write) -> io::Result<()> {
        // Bold where the error starts.
        let style = if self.calls.iter().any(|call| call.errno == self.errno) { "31" } else { "1;31" };
        let result = match &self.errno {
            Some(errno) if colour => format!(" = \x1b[{style}m{errno}\x1b[0m"),
            Some(errno) => format!(" = {errno}"),
            None => String::new(),
        };
        if let (true, Some(margin)) = (self.calls.is_empty(), &self.closing_margin) {
            // The closing line's margin has the duration.
            return writeln!(out, "{margin}{}; /*{result} */", self.text);
        }
        writeln!(out, "{}{} {{", self.opening_margin, self.text)?;
        self.calls.iter().try_for_each(|call| call.write(colour, out))?;
        self.closing_margin.iter().try_for_each(|margin| writeln!(out, "{margin}}} /* {}{result} */", self.function))
    }
}

pub struct ErrorPaths {
    types: Option<ReturnTypes>,
    colour: bool,
    /// Each task's calls that have not returned, the outermost first.
    stacks: HashMap<(u32, u32), Vec<Call>>,
}

impl ErrorPaths {
    /// `btf` is the folder of the kernel's types, which may be missing.
    pub fn new(btf: PathBuf, colour: bool) -> Self {
        Self { types: ReturnTypes::load(btf), colour, stacks: HashMap::new() }
    }

    pub fn knows_types(&self) -> bool {
        self.types.is_some()
    }

    fn follow(&mut self, line: &Line<'_>, out: &mut dyn Write) -> io::Result<()> {
        let mut stack = self.stacks.remove(&line.task).unwrap_or_default();
        let is_its_entry =
            |call: &Call| line.step == Step::Return && (call.depth, &*call.function) == (line.depth, line.function);
        while let Some(unfinished) = stack.pop_if(|call| call.depth >= line.depth && !is_its_entry(call)) {
            self.hand_up(unfinished, &mut stack, out)?;
        }
        let mut call = stack.pop_if(|call| is_its_entry(call)).unwrap_or_else(|| Call::starting_at(line));
        if line.step == Step::Enter {
            stack.push(call);
        } else {
            let earlier = stack.last_mut().and_then(|caller| std::mem::replace(&mut caller.latest_result, line.result));
            self.judge(&mut call, line, earlier);
            self.hand_up(call, &mut stack, out)?;
        }
        if !stack.is_empty() {
            self.stacks.insert(line.task, stack);
        }
        Ok(())
    }

    /// `earlier` is what the call before this one left in the return register.
    fn judge(&mut self, call: &mut Call, line: &Line<'_>, earlier: Option<u64>) {
        call.closing_margin = Some(line.margin.to_owned());
        let Some(register) = line.result else { return };
        let Some(errno) = errno_name((register as i32).into()) else { return };
        let returns = self.types.as_mut().and_then(|types| types.of(line.function));
        let is_error = match (returns, (register >> 32) as u32) {
            (Some(Returns::Int), _) | (Some(Returns::Word), u32::MAX) => true,
            // A function that returns nothing may just have left the register alone.
            (None, 0 | u32::MAX) => {
                earlier != line.result || call.calls.iter().any(|inner| inner.errno.as_ref() == Some(&errno))
            }
            _ => false,
        };
        if is_error {
            call.errno = Some(errno);
            call.is_certain = returns.is_some() || line.depth == 0;
            call.leads_to_certain |= call.is_certain;
        }
    }

    /// Gives a finished call to its caller, or prints it if it has none.
    fn hand_up(&self, mut call: Call, stack: &mut [Call], out: &mut dyn Write) -> io::Result<()> {
        match stack.last_mut() {
            Some(caller) if call.errno.is_some() || call.leads_to_certain => {
                caller.leads_to_certain |= call.leads_to_certain;
                caller.calls.push(call);
            }
            None if call.confirm(None) => call.write(self.colour, out)?,
            _ => {}
        }
        Ok(())
    }
}

impl Reader for ErrorPaths {
    fn start(&mut self, headings: &str, out: &mut dyn Write) -> io::Result<()> {
        out.write_all(headings.as_bytes())
    }

    fn read(&mut self, lines: &str, out: &mut dyn Write) -> io::Result<()> {
        for text in lines.lines() {
            if let Some(line) = Line::parse(text) {
                self.follow(&line, out)?;
            } else if text.starts_with("CPU:") {
                // Events were lost, so what follows need not belong to the calls that are open.
                self.finish(out)?;
                writeln!(out, "{text}")?;
            }
        }
        Ok(())
    }

    fn finish(&mut self, out: &mut dyn Write) -> io::Result<()> {
        let mut stacks: Vec<_> = self.stacks.drain().collect();
        stacks.sort_by_key(|(task, _)| *task);
        for (_, mut stack) in stacks {
            while let Some(unfinished) = stack.pop() {
                self.hand_up(unfinished, &mut stack, out)?;
            }
        }
        Ok(())
    }
}
