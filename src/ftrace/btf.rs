//! The return types of the kernel's functions, from its BTF.

use std::path::PathBuf;

use hashbrown::HashMap;

use crate::perfdata::bytes::{Cursor, Truncated};
use crate::text::until_nul;

const MAGIC: u16 = 0xeb9f;
/// How many typedefs and qualifiers may lie over a type, as in the kernel.
const MAX_ALIASES: usize = 32;

mod kind {
    pub const INT: u8 = 1;
    pub const POINTER: u8 = 2;
    pub const ARRAY: u8 = 3;
    pub const STRUCT: u8 = 4;
    pub const UNION: u8 = 5;
    pub const ENUM: u8 = 6;
    pub const TYPEDEF: u8 = 8;
    pub const RESTRICT: u8 = 11;
    pub const FUNCTION: u8 = 12;
    pub const PROTOTYPE: u8 = 13;
    pub const VARIABLE: u8 = 14;
    pub const SECTION: u8 = 15;
    pub const DECLARATION_TAG: u8 = 17;
    pub const TYPE_TAG: u8 = 18;
    pub const ENUM64: u8 = 19;
}

/// How much of the return register can hold an errno.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Returns {
    /// `void`, `bool`, an enum, a structure or a small or unsigned number.
    NoErrno,
    Int,
    /// A `long` or a pointer.
    Word,
}

#[derive(Clone, Copy)]
struct Type {
    name: u32,
    kind: u8,
    /// A size, or the id of another type.
    detail: u32,
    is_signed: bool,
}

/// `None` for a name that functions with different types share.
type Functions = HashMap<Box<[u8]>, Option<Returns>>;

/// The types and names of one file.
#[derive(Default)]
struct Table {
    types: Vec<Type>,
    names: Vec<u8>,
}

impl Table {
    fn parse(data: &[u8]) -> Result<Self, Truncated> {
        let mut header = Cursor(data);
        if header.u32()? as u16 != MAGIC {
            return Err(Truncated);
        }
        let body = data.get(header.u32()? as usize..).ok_or(Truncated)?;
        let mut section = || Cursor(body.get(header.u32()? as usize..).ok_or(Truncated)?).bytes(header.u32()?.into());
        let (mut rest, names) = (Cursor(section()?), section()?);
        let mut types = Vec::new();
        while !rest.0.is_empty() {
            let (name, info, detail) = (rest.u32()?, rest.u32()?, rest.u32()?);
            let (kind, members) = ((info >> 24 & 0x1f) as u8, u64::from(info & 0xffff));
            let extra = rest.bytes(match kind {
                kind::INT | kind::VARIABLE | kind::DECLARATION_TAG => 4,
                kind::ARRAY => 12,
                kind::STRUCT | kind::UNION | kind::SECTION | kind::ENUM64 => 12 * members,
                kind::ENUM | kind::PROTOTYPE => 8 * members,
                ..kind::ENUM64 => 0,
                // The size of a newer kind is unknown, so nothing after it can be read.
                _ => break,
            })?;
            types.push(Type { name, kind, detail, is_signed: kind == kind::INT && extra[3] & 1 == 1 });
        }
        Ok(Self { types, names: names.to_vec() })
    }

    /// A module's ids and name offsets go on from those of `base`.
    fn functions(&self, base: &Self) -> Functions {
        let mut functions = Functions::new();
        for function in self.types.iter().filter(|each| each.kind == kind::FUNCTION) {
            let offset = function.name as usize;
            let name =
                offset.checked_sub(base.names.len()).map_or(base.names.get(offset..), |own| self.names.get(own..));
            let returns = self.returns(base, function.detail);
            let known = functions.entry(until_nul(name.unwrap_or_default()).into()).or_insert(returns);
            *known = returns.filter(|_| *known == returns);
        }
        functions
    }

    fn returns(&self, base: &Self, mut id: u32) -> Option<Returns> {
        for _ in 0..MAX_ALIASES {
            let Some(index) = (id as usize).checked_sub(1) else { return Some(Returns::NoErrno) };
            let found = base.types.get(index).or_else(|| self.types.get(index - base.types.len()))?;
            match (found.kind, found.detail) {
                (kind::PROTOTYPE | kind::TYPEDEF..=kind::RESTRICT | kind::TYPE_TAG, inner) => id = inner,
                (kind::POINTER, _) | (kind::INT, 8) => return Some(Returns::Word),
                (kind::INT, 4) if found.is_signed => return Some(Returns::Int),
                _ => return Some(Returns::NoErrno),
            }
        }
        None
    }
}

pub(super) struct ReturnTypes {
    folder: PathBuf,
    base: Table,
    /// By module. The kernel itself has the empty name.
    functions: HashMap<String, Functions>,
}

impl ReturnTypes {
    /// `folder` is as `/sys/kernel/btf`. Gives `None` if the kernel has no BTF.
    pub fn load(folder: PathBuf) -> Option<Self> {
        let base = Table::parse(&std::fs::read(folder.join("vmlinux")).ok()?).ok()?;
        Some(Self { folder, functions: [(String::new(), base.functions(&Table::default()))].into(), base })
    }

    /// Takes `name` or `name [module]`. The compiler's copies, such as `name.isra.0`, have no known type.
    pub fn of(&mut self, function: &str) -> Option<Returns> {
        let (name, module) = function.trim_end_matches(']').split_once(" [").unwrap_or((function, ""));
        let functions = self.functions.entry_ref(module).or_insert_with(|| {
            let data = std::fs::read(self.folder.join(module)).unwrap_or_default();
            Table::parse(&data).unwrap_or_default().functions(&self.base)
        });
        *functions.get(name.as_bytes())?
    }
}
