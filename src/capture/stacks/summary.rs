//! How many stacks are complete, and what to do if few are.

use std::sync::Arc;

use hashbrown::HashMap;

use crate::symbols::{Dso, DsoKind};
use crate::unwind::Stop;

/// Below this percentage of complete stacks, the main causes are named.
const LOW: f64 = 95.0;
const MAX_CAUSES: usize = 3;

/// Why a walk ended, and in which DSO.
pub(super) type Ending = (Stop, Option<Arc<Dso>>);

/// How walks ended.
#[derive(Default)]
pub(super) struct Tally {
    complete: u64,
    /// By reason and the last frame's DSO.
    incomplete: HashMap<(Stop, Option<u32>), Cause>,
}

struct Cause {
    dso: Option<Arc<Dso>>,
    count: u64,
}

impl Tally {
    pub fn add(&mut self, (stop, last): Ending, count: u64) {
        if stop == Stop::Complete {
            self.complete += count;
        } else {
            let cause = self.incomplete.entry((stop, last.as_ref().map(|dso| dso.id())));
            cause.or_insert_with(|| Cause { dso: last, count: 0 }).count += count;
        }
    }

    pub fn merge(&mut self, other: Self) {
        self.complete += other.complete;
        for ((stop, _), cause) in other.incomplete {
            self.add((stop, cause.dso), cause.count);
        }
    }

    /// `snapshot` is the size that was asked for.
    pub fn summary(&self, snapshot: u32) -> Option<String> {
        let total = self.complete + self.incomplete.values().map(|cause| cause.count).sum::<u64>();
        // Rounded down, so that 100.0 means all.
        let percent = |count: u64| Some((count * 1000).checked_div(total)? as f64 / 10.0);
        let complete = percent(self.complete)?;
        let mut text = format!("[ rperf record: {complete:.1}% of {total} call stacks are complete ]");
        if complete < LOW {
            let mut causes: Vec<_> = self.incomplete.iter().map(|((stop, _), cause)| (*stop, cause)).collect();
            causes
                .sort_by_key(|(stop, cause)| (u64::MAX - cause.count, *stop, cause.dso.as_deref().map(Dso::long_name)));
            for (rank, (stop, cause)) in causes.into_iter().take(MAX_CAUSES).enumerate() {
                let share = percent(cause.count)?;
                if rank == 0 || share >= 100.0 - LOW {
                    text += &format!("\n  {share:.1}% end {}", explain(stop, cause.dso.as_deref(), snapshot));
                }
            }
        }
        Some(text)
    }
}

fn explain(stop: Stop, dso: Option<&Dso>, snapshot: u32) -> String {
    let Some(dso) = dso else {
        return "in memory that is not known to hold code. If records were lost, enlarge the rings with -m.".to_owned();
    };
    let name = dso.long_name();
    match stop {
        Stop::SnapshotEnded => {
            let larger = if snapshot < 60_000 { "Record with --call-graph auto,64000, or build" } else { "Build" };
            format!(
                "in {name}, where the {snapshot}-byte stack snapshot ran out. {larger} it with frame pointers \
                 (-fno-omit-frame-pointer; for Rust, -C force-frame-pointers=yes). No size reaches past a stack page \
                 that was never touched, as in a large unused buffer, or from a sigaltstack."
            )
        }
        _ if dso.kind() == DsoKind::Jit => {
            format!("in generated code ({name}) that keeps no frame pointer. For Java, add -XX:+PreserveFramePointer.")
        }
        Stop::ExceptionLanding => {
            format!("in {name}, where an exception was about to land and had overwritten its frame.")
        }
        Stop::FoundWaiting => {
            format!("in {name}, in threads that were already waiting, of which too few registers are known.")
        }
        Stop::MissingBinary => {
            format!(
                "in {name}, which is unreadable or has been replaced. Record as a user who can read the running file."
            )
        }
        Stop::OtherArchitecture => {
            format!("in {name}, which is not 64-bit x86 or Arm code. Its stacks are the kernel's frame-pointer chains.")
        }
        Stop::BadRules => format!(
            "in {name}, whose unwind tables do not lead to a caller. It may switch stacks, or have assembly code \
             with wrong .cfi directives."
        ),
        _ => format!(
            "in {name}, in code with neither unwind tables nor frame pointers. Build it with \
             -fasynchronous-unwind-tables, or install its debug symbols."
        ),
    }
}
