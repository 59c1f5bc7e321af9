//! Integer expressions, with C's types and conversions.

use anyhow::{Context, Result, ensure};

use super::Field;
use super::field::{extend, little_endian};

/// The kernel's deepest expression has about 30 levels.
pub(super) const MAX_DEPTH: usize = 100;

/// An integer type. Pointers count as `unsigned long`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Int {
    pub size: usize,
    pub signed: bool,
}

impl Int {
    pub const INT: Self = Self { size: 4, signed: true };
    pub const BYTE: Self = Self::unsigned(1);

    pub const fn unsigned(size: usize) -> Self {
        Self { size, signed: false }
    }

    /// The type that C or the kernel means by some words, such as `unsigned long` or `__u16`.
    pub fn named(words: &[&str], long_size: usize) -> Option<Self> {
        let count = |word| words.iter().filter(|other| **other == word).count();
        let signed = count("unsigned") == 0;
        let size = match words.iter().find(|word| !matches!(**word, "const" | "volatile"))?.trim_start_matches('_') {
            _ if count("long") > 1 => 8,
            _ if count("long") == 1 => long_size,
            _ if count("short") == 1 => 2,
            // The kernel is built with an unsigned `char`.
            _ if count("char") == 1 => return Some(Self { size: 1, signed: count("signed") == 1 }),
            "int" | "signed" | "unsigned" | "enum" | "pid_t" => 4,
            "ssize_t" => long_size,
            "loff_t" | "ktime_t" => 8,
            "uint" | "gfp_t" | "dev_t" => return Some(Self::unsigned(4)),
            "ulong" | "size_t" | "uintptr_t" => return Some(Self::unsigned(long_size)),
            "bool" | "Bool" => return Some(Self::BYTE),
            name => return Self::with_bits_in_name(name),
        };
        Some(Self { size, signed })
    }

    fn with_bits_in_name(name: &str) -> Option<Self> {
        let name = name.trim_end_matches("_t");
        let (kind, bits) = name.split_at(name.find(|character: char| character.is_ascii_digit())?);
        let signed = matches!(kind, "s" | "int");
        let size = ["8", "16", "32", "64"].iter().position(|known| *known == bits)?;
        (signed || matches!(kind, "u" | "uint" | "le" | "be")).then_some(Self { size: 1 << size, signed })
    }

    #[inline]
    pub fn wrap(self, value: u64) -> u64 {
        extend(value, self.size, self.signed)
    }

    fn promoted(self) -> Self {
        if self.size < 4 { Self::INT } else { self }
    }

    /// C's usual arithmetic conversions.
    fn common(self, other: Self) -> Self {
        let (one, other) = (self.promoted(), other.promoted());
        let size = one.size.max(other.size);
        Self { size, signed: [one, other].iter().all(|each| each.signed || each.size < size) }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Operator {
    Multiply,
    Divide,
    Remainder,
    Add,
    Subtract,
    ShiftLeft,
    ShiftRight,
    Less,
    LessOrEqual,
    Greater,
    GreaterOrEqual,
    Equal,
    NotEqual,
    And,
    Xor,
    Or,
    Both,
    Either,
}

impl Operator {
    /// The operator and how tightly it binds.
    pub fn parse(sign: &str) -> Option<(Self, u8)> {
        Some(match sign {
            "*" => (Self::Multiply, 10),
            "/" => (Self::Divide, 10),
            "%" => (Self::Remainder, 10),
            "+" => (Self::Add, 9),
            "-" => (Self::Subtract, 9),
            "<<" => (Self::ShiftLeft, 8),
            ">>" => (Self::ShiftRight, 8),
            "<" => (Self::Less, 7),
            "<=" => (Self::LessOrEqual, 7),
            ">" => (Self::Greater, 7),
            ">=" => (Self::GreaterOrEqual, 7),
            "==" => (Self::Equal, 6),
            "!=" => (Self::NotEqual, 6),
            "&" => (Self::And, 5),
            "^" => (Self::Xor, 4),
            "|" => (Self::Or, 3),
            "&&" => (Self::Both, 2),
            "||" => (Self::Either, 1),
            _ => return None,
        })
    }

    /// Division by zero gives zero, and a shift counts modulo 64.
    #[inline]
    fn apply(self, left: u64, right: u64, signed: bool) -> u64 {
        let order = || if signed { (left as i64).cmp(&(right as i64)) } else { left.cmp(&right) };
        match self {
            Self::Multiply => left.wrapping_mul(right),
            Self::Divide | Self::Remainder if right == 0 => 0,
            Self::Divide if signed => (left as i64).wrapping_div(right as i64) as u64,
            Self::Divide => left / right,
            Self::Remainder if signed => (left as i64).wrapping_rem(right as i64) as u64,
            Self::Remainder => left % right,
            Self::Add => left.wrapping_add(right),
            Self::Subtract => left.wrapping_sub(right),
            Self::ShiftLeft => left.wrapping_shl(right as u32),
            Self::ShiftRight if signed => (left as i64).wrapping_shr(right as u32) as u64,
            Self::ShiftRight => left.wrapping_shr(right as u32),
            Self::Less => order().is_lt().into(),
            Self::LessOrEqual => order().is_le().into(),
            Self::Greater => order().is_gt().into(),
            Self::GreaterOrEqual => order().is_ge().into(),
            Self::Equal => (left == right).into(),
            Self::NotEqual => (left != right).into(),
            Self::And => left & right,
            Self::Xor => left ^ right,
            Self::Or => left | right,
            Self::Both => (left != 0 && right != 0).into(),
            Self::Either => (left != 0 || right != 0).into(),
        }
    }
}

#[derive(Clone, Debug)]
enum Node {
    Constant(u64),
    /// At this offset in the payload.
    Field(usize),
    /// In bytes.
    Length(Box<Field>),
    Element(Box<Field>, Box<Number>),
    Cast(Box<Number>),
    SwapBytes(Box<Number>),
    /// With the type that the operands are converted to.
    Binary(Operator, Int, Box<[Number; 2]>),
    Choice(Box<[Number; 3]>),
}

/// An expression whose value is held in 64 bits, extended as its type says.
#[derive(Clone, Debug)]
pub(super) struct Number {
    pub kind: Int,
    node: Node,
    depth: usize,
}

impl Number {
    pub fn constant(value: u64, kind: Int) -> Self {
        Self { kind, node: Node::Constant(kind.wrap(value)), depth: 0 }
    }

    /// Parses a C literal such as `0x10UL`.
    pub fn literal(text: &str, long_size: usize) -> Result<Self> {
        let text = text.to_ascii_lowercase();
        let (digits, suffix) = text.split_at(text.find(['u', 'l']).unwrap_or(text.len()));
        let (digits, radix) = match digits.as_bytes() {
            [b'0', b'x', ..] => (&digits[2..], 16),
            [b'0', b'b', ..] => (&digits[2..], 2),
            [b'0', ..] => (digits, 8),
            _ => (digits, 10),
        };
        let value = u64::from_str_radix(digits, radix).ok().with_context(|| format!("'{text}' is not a number"))?;
        let least = [4, long_size, 8][suffix.matches('l').count().min(2)];
        let allowed = |kind: &Int| if suffix.contains('u') { !kind.signed } else { kind.signed || radix != 10 };
        let kinds = [least, 8].into_iter().flat_map(|size| [true, false].map(|signed| Int { size, signed }));
        let holds = |kind: &Int| value <= u64::MAX >> (64 - 8 * kind.size + usize::from(kind.signed));
        Ok(Self::constant(value, kinds.filter(allowed).find(holds).unwrap_or(Int::unsigned(8))))
    }

    pub fn field(field: &Field) -> Self {
        Self { kind: Int { size: field.size, signed: field.signed }, node: Node::Field(field.offset), depth: 1 }
    }

    pub fn length(field: Field) -> Self {
        Self { kind: Int::unsigned(4), node: Node::Length(field.into()), depth: 1 }
    }

    pub fn element(array: Field, kind: Int, index: Self) -> Result<Self> {
        Self::above(index.depth.max(1), kind, Node::Element(array.into(), index.into()))
    }

    pub fn cast(self, kind: Int) -> Result<Self> {
        if self.kind == kind { Ok(self) } else { Self::above(self.depth, kind, Node::Cast(self.into())) }
    }

    pub fn swap_bytes(self, size: usize) -> Result<Self> {
        Self::above(self.depth, Int::unsigned(size), Node::SwapBytes(self.into()))
    }

    pub fn binary(operator: Operator, left: Self, right: Self) -> Result<Self> {
        use Operator::*;
        let operands = match operator {
            ShiftLeft | ShiftRight => left.kind.promoted(),
            _ => left.kind.common(right.kind),
        };
        let is_test =
            matches!(operator, Less | LessOrEqual | Greater | GreaterOrEqual | Equal | NotEqual | Both | Either);
        let kind = if is_test { Int::INT } else { operands };
        Self::above(left.depth.max(right.depth), kind, Node::Binary(operator, operands, [left, right].into()))
    }

    pub fn choice(test: Self, yes: Self, no: Self) -> Result<Self> {
        let kind = yes.kind.common(no.kind);
        Self::above(test.depth.max(yes.depth).max(no.depth), kind, Node::Choice([test, yes, no].into()))
    }

    /// Makes a node over operands of some depth. Only constants have none, so those fold.
    fn above(depth: usize, kind: Int, node: Node) -> Result<Self> {
        ensure!(depth < MAX_DEPTH, "an expression is more than {MAX_DEPTH} levels deep");
        let number = Self { kind, node, depth: depth + 1 };
        Ok(if depth == 0 { Self::constant(number.value(&[]), kind) } else { number })
    }

    pub fn as_constant(&self) -> Option<u64> {
        (self.depth == 0).then(|| self.value(&[]))
    }

    /// The offset of the field that this is, casts aside.
    pub fn as_field(&self) -> Option<usize> {
        match &self.node {
            Node::Field(offset) => Some(*offset),
            Node::Cast(inner) => inner.as_field(),
            _ => None,
        }
    }

    /// What lies outside the payload reads as zero.
    pub fn value(&self, payload: &[u8]) -> u64 {
        let size = self.kind.size;
        let at = |bytes: &[u8], start: usize| bytes.get(start..).map_or(0, little_endian);
        self.kind.wrap(match &self.node {
            Node::Constant(value) => return *value,
            Node::Field(offset) => at(payload, *offset),
            Node::Length(field) => field.bytes(payload).len() as u64,
            Node::Element(array, index) => {
                at(array.bytes(payload), (index.value(payload) as usize).saturating_mul(size))
            }
            Node::Cast(inner) => inner.value(payload),
            Node::SwapBytes(inner) => inner.value(payload).swap_bytes() >> (64 - 8 * size),
            Node::Binary(operator, kind, operands) => {
                let [left, right] = &**operands;
                operator.apply(kind.wrap(left.value(payload)), kind.wrap(right.value(payload)), kind.signed)
            }
            Node::Choice(parts) => parts[if parts[0].value(payload) != 0 { 1 } else { 2 }].value(payload),
        })
    }

    /// The value without its sign's extension, as flags and unnamed values are shown.
    pub fn bits(&self, payload: &[u8]) -> u64 {
        extend(self.value(payload), self.kind.size, false)
    }

    /// The value as a count, where a negative one is none.
    pub fn count(&self, payload: &[u8]) -> usize {
        (self.value(payload) as i32).max(0) as usize
    }
}
