//! The parser's state, its smallest pieces, and the top of the grammar.

use super::DEEPEST_NESTING;
use super::tree::{Id, Node, Signature};

pub struct Parser<'a> {
    pub rest: &'a str,
    pub nodes: Vec<Node<'a>>,
    /// What `S_`, `S0_` and so on stand for.
    pub substitutions: Vec<Id>,
    /// What a constructor here would be called.
    pub last_name: &'a str,
    /// In `operator T<...>`, the arguments belong to the operator.
    pub is_in_conversion: bool,
    pub has_old_scopes: bool,
    depth: u32,
}

pub fn parse(name: &str, has_old_scopes: bool) -> Option<(Vec<Node<'_>>, Id)> {
    let mut parser = Parser {
        rest: name.strip_prefix("_Z")?,
        nodes: Vec::with_capacity(32),
        substitutions: Vec::with_capacity(16),
        last_name: "",
        is_in_conversion: false,
        has_old_scopes,
        depth: 0,
    };
    let mut root = parser.encoding(true)?;
    while !parser.rest.is_empty() {
        let clone = parser.clone_suffix()?;
        root = parser.add(Node::Pair(root, " [clone ", clone, "]"));
    }
    Some((parser.nodes, root))
}

impl<'a> Parser<'a> {
    pub fn add(&mut self, node: Node<'a>) -> Id {
        self.nodes.push(node);
        (self.nodes.len() - 1) as Id
    }

    pub fn node(&self, id: Id) -> &Node<'a> {
        &self.nodes[id as usize]
    }

    /// Zero past the end.
    pub fn peek(&self, ahead: usize) -> u8 {
        self.rest.as_bytes().get(ahead).copied().unwrap_or(0)
    }

    pub fn take(&mut self, count: usize) -> Option<&'a str> {
        let taken;
        (taken, self.rest) = self.rest.split_at_checked(count)?;
        Some(taken)
    }

    pub fn take_while(&mut self, accepts: impl Fn(&u8) -> bool) -> Option<&'a str> {
        self.take(self.rest.bytes().take_while(accepts).count())
    }

    pub fn eat(&mut self, code: &str) -> bool {
        self.rest.strip_prefix(code).map(|rest| self.rest = rest).is_some()
    }

    pub fn expect(&mut self, code: &str) -> Option<()> {
        self.eat(code).then_some(())
    }

    pub fn number(&mut self) -> Option<u32> {
        self.take_while(u8::is_ascii_digit)?.parse().ok()
    }

    /// `_` is 0, `0_` is 1, and so on.
    pub fn index(&mut self, radix: u32) -> Option<u64> {
        let digits = self.take_while(|&byte| !byte.is_ascii_lowercase() && char::from(byte).is_digit(radix))?;
        self.expect("_")?;
        if digits.is_empty() { Some(0) } else { Some(u64::from(u32::from_str_radix(digits, radix).ok()?) + 1) }
    }

    /// Items up to an `E`.
    pub fn list(&mut self, item: fn(&mut Self) -> Option<Id>) -> Option<Vec<Id>> {
        let mut items = Vec::new();
        while !self.eat("E") {
            items.push(item(self)?);
        }
        Some(items)
    }

    pub fn deeper<T>(&mut self, parse: impl FnOnce(&mut Self) -> Option<T>) -> Option<T> {
        self.depth += 1;
        let parsed = (self.depth <= DEEPEST_NESTING).then(|| parse(self))?;
        self.depth -= 1;
        parsed
    }

    /// As in `.constprop.0`.
    fn clone_suffix(&mut self) -> Option<Id> {
        let before = self.rest;
        self.expect(".")?;
        self.take_while(|&byte| byte.is_ascii_alphanumeric() || byte == b'_').filter(|word| !word.is_empty())?;
        while self.peek(1).is_ascii_digit() && self.eat(".") {
            self.take_while(u8::is_ascii_digit)?;
        }
        Some(self.add(Node::Name(&before[..before.len() - self.rest.len()])))
    }

    /// A function, a variable, or something that the compiler made for one.
    pub fn encoding(&mut self, shows_result: bool) -> Option<Id> {
        self.deeper(|parser| match parser.peek(0) {
            b'T' | b'G' => parser.special_name(),
            _ => parser.function_or_variable(shows_result),
        })
    }

    fn function_or_variable(&mut self, shows_result: bool) -> Option<Id> {
        let (name, qualifiers) = self.qualified_name()?;
        if matches!(self.peek(0), 0 | b'E' | b'.') {
            return Some(name);
        }
        let result = if self.has_result_type(name) { Some(self.type_()?) } else { None };
        let signature = Signature {
            result: result.filter(|_| shows_result),
            parameters: self.parameters()?,
            qualifiers,
            exceptions: None,
        };
        let signature = self.add(Node::Function(signature));
        Some(self.add(Node::Encoding(name, signature)))
    }

    /// Only templates have one, and not those of constructors, destructors and conversions.
    fn has_result_type(&self, mut name: Id) -> bool {
        let mut is_template = false;
        loop {
            name = match *self.node(name) {
                Node::Local(_, entity) => entity,
                Node::Scoped(_, last) => last,
                Node::Pair(tagged, ..) => tagged,
                Node::Template(template, _) => {
                    is_template = true;
                    template
                }
                Node::Constructor(_) | Node::Destructor(_) | Node::Conversion(_) => return false,
                _ => return is_template,
            };
        }
    }

    fn special_name(&mut self) -> Option<Id> {
        let (what, subject) = match self.take(2)? {
            "TV" => ("vtable for ", self.type_()?),
            "TT" => ("VTT for ", self.type_()?),
            "TI" => ("typeinfo for ", self.type_()?),
            "TS" => ("typeinfo name for ", self.type_()?),
            "TH" => ("TLS init function for ", self.name()?),
            "TW" => ("TLS wrapper function for ", self.name()?),
            "TA" => ("template parameter object for ", self.template_argument()?),
            "GV" => ("guard variable for ", self.name()?),
            "GR" => {
                // A local variable's discriminator takes the `_` that would end the number.
                let (variable, number) = (self.name()?, self.take_while(u8::is_ascii_digit)?);
                self.eat("_");
                let number = self.add(Node::Name(if number.is_empty() { "0" } else { number }));
                ("reference temporary #", self.add(Node::Pair(number, " for ", variable, "")))
            }
            "GA" => ("hidden alias for ", self.encoding(true)?),
            "GT" if self.eat("n") => ("non-transaction clone for ", self.encoding(true)?),
            "GT" if self.eat("t") => ("transaction clone for ", self.encoding(true)?),
            "Th" => ("non-virtual thunk to ", self.skip_offsets("h").and_then(|()| self.encoding(true))?),
            "Tv" => ("virtual thunk to ", self.skip_offsets("v").and_then(|()| self.encoding(true))?),
            "Tc" => {
                (0..2).try_for_each(|_| self.take(1).and_then(|kind| self.skip_offsets(kind)))?;
                ("covariant return thunk to ", self.encoding(true)?)
            }
            "TC" => {
                let (derived, (), base) = (self.type_()?, self.skip_offsets("h")?, self.type_()?);
                ("construction vtable for ", self.add(Node::Pair(base, "-in-", derived, "")))
            }
            _ => return None,
        };
        Some(self.add(Node::Around(what, subject, "")))
    }

    /// A thunk's adjustments, which are not shown: one after `h` and two after `v`.
    fn skip_offsets(&mut self, kind: &str) -> Option<()> {
        (0..if kind == "v" { 2 } else { 1 }).try_for_each(|_| {
            self.eat("n");
            self.index(10).map(drop)
        })
    }
}
