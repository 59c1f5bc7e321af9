//! What a frame or a thread is called in flame graphs and in the exports that are made of names.

use std::borrow::Cow;

use hashbrown::HashMap;

use super::rank;
use crate::perfdata::CpuMode;
use crate::profile::{Attribute, Bucket, ContextId, FrameId, FrameRef, Profile, Spec, Unnamed};
use crate::symbols::DsoKind;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Kind {
    Thread,
    User,
    Inlined,
    Kernel,
    Jit,
    /// Not a frame: it ends the stacks of time spent off the CPU.
    Waiting,
}

impl Kind {
    pub fn name(self) -> &'static str {
        match self {
            Self::Thread => "thread",
            Self::User => "user",
            Self::Inlined => "inlined",
            Self::Kernel => "kernel",
            Self::Jit => "JIT",
            Self::Waiting => "waiting",
        }
    }
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Label<'a> {
    pub name: Cow<'a, str>,
    pub kind: Kind,
}

impl<'a> Label<'a> {
    pub const WAITING: Self = Self { name: Cow::Borrowed("[waiting]"), kind: Kind::Waiting };

    /// Code with no name is called after its binary, since each of its addresses would otherwise be a frame.
    pub fn of(frame: FrameRef<'a>) -> Self {
        let kind = match frame.dso().map(|dso| dso.kind()) {
            _ if matches!(frame.mode(), CpuMode::Kernel | CpuMode::GuestKernel) => Kind::Kernel,
            Some(DsoKind::Jit) => Kind::Jit,
            _ if frame.is_inlined() => Kind::Inlined,
            _ => Kind::User,
        };
        let name = match (frame.name().filter(|name| !name.is_empty()), frame.dso_name()) {
            (Some(name), _) => name.into(),
            (None, _) if kind == Kind::Jit => "[JIT]".into(),
            (None, binary) if binary.starts_with('[') => binary.into(),
            (None, binary) => format!("[{binary}]").into(),
        };
        Self { name, kind }
    }
}

/// What stands below the outermost function of each stack.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Root {
    #[default]
    Comm,
    Pid,
    Tid,
    None,
}

impl Root {
    /// Makes a profile hold what labels need.
    pub fn complete(self, spec: &mut Spec) {
        let needed: &[Attribute] = match self {
            Self::Comm => &[Attribute::Comm],
            Self::Pid => &[Attribute::Pid],
            Self::Tid => &[Attribute::Pid, Attribute::Tid],
            Self::None => &[],
        };
        needed.iter().for_each(|attribute| spec.require(attribute.clone()));
        spec.unnamed = Unnamed::ByBinary;
    }

    fn label(self, profile: &Profile, context: ContextId) -> Option<Label<'_>> {
        let id = |attribute| profile.number(context, &attribute).map(|id| id as i32);
        let name = |id| profile.thread_name(id).unwrap_or_default();
        let name = match self {
            Self::Comm => match profile.text(context, &Attribute::Comm)? {
                "" => "[unnamed]".into(),
                comm => comm.into(),
            },
            Self::Pid => id(Attribute::Pid).map(|pid| format!("{}-{pid}", name(pid)))?.into(),
            Self::Tid => {
                let (pid, tid) = id(Attribute::Pid).zip(id(Attribute::Tid))?;
                format!("{}-{pid}/{tid}", name(tid)).into()
            }
            Self::None => return None,
        };
        Some(Label { name, kind: Kind::Thread })
    }
}

/// Whether the bucket is time off the CPU, in a profile that tells the two apart.
pub fn is_waiting(profile: &Profile, bucket: &Bucket<'_>) -> bool {
    profile.number(bucket.context, &Attribute::Waiting) == Some(1)
}

/// Innermost first. A sample with no call chain is a stack of one frame.
pub fn frames_of<'a>(bucket: &'a Bucket<'_>) -> &'a [FrameId] {
    if bucket.stack.is_empty() { std::slice::from_ref(&bucket.leaf) } else { bucket.stack }
}

/// The labels of one or more profiles, numbered in their order.
pub struct Labels<'a> {
    pub list: Vec<Label<'a>>,
    waiting: u32,
    sources: Vec<Source<'a>>,
}

struct Source<'a> {
    profile: &'a Profile,
    frames: Vec<u32>,
    roots: HashMap<ContextId, u32>,
}

impl<'a> Labels<'a> {
    /// `adapt` fits each label to a format. Those that it makes equal become one.
    pub fn new(profiles: &[&'a Profile], root: Root, adapt: impl Fn(Label<'a>) -> Label<'a>) -> Self {
        let mut all = vec![Label::WAITING];
        let place_labels = |&profile: &&'a Profile| {
            let start = all.len() as u32;
            all.extend(profile.frame_ids().map(|id| Label::of(profile.frame(id))));
            let (frames, mut roots) = ((start..all.len() as u32).collect(), HashMap::new());
            for context in profile.buckets().map(|bucket| bucket.context) {
                if !roots.contains_key(&context)
                    && let Some(label) = root.label(profile, context)
                {
                    roots.insert(context, all.len() as u32);
                    all.push(label);
                }
            }
            Source { profile, frames, roots }
        };
        let mut sources: Vec<Source<'_>> = profiles.iter().map(place_labels).collect();
        let (list, ranks) = rank(all.into_iter().map(adapt));
        for source in &mut sources {
            source.frames.iter_mut().chain(source.roots.values_mut()).for_each(|id| *id = ranks[*id as usize]);
        }
        Self { list, waiting: ranks[0], sources }
    }

    /// Appends the labels of a bucket of the profile at `source`, outermost first.
    #[inline]
    pub fn write(&self, source: usize, bucket: &Bucket<'_>, out: &mut Vec<u32>) {
        let Source { profile, frames, roots } = &self.sources[source];
        out.extend(roots.get(&bucket.context));
        out.extend(frames_of(bucket).iter().rev().map(|frame| frames[frame.index()]));
        out.extend(is_waiting(profile, bucket).then_some(self.waiting));
    }
}
