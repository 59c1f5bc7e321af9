//! Printing a parsed name, with its template parameters filled in.

use std::fmt::Write;

use super::DEEPEST_NESTING;
use super::tree::{Id, Node};

/// What template parameters mean at a place: the arguments of the function templates around it.
#[derive(Clone, Copy, Default)]
pub struct Scope<'s> {
    arguments: &'s [Id],
    outer: Option<&'s Scope<'s>>,
    /// Which element of a pack is being expanded.
    pub element: Option<usize>,
    /// In a lambda's parameters, template parameters are its own `auto` ones.
    is_in_lambda: bool,
}

pub struct Printer<'n> {
    nodes: &'n [Node<'n>],
    pub out: String,
    longest_result: usize,
    /// Empty packs let a name take long without growing, so visits are counted too.
    visits_left: usize,
    depth: u32,
    /// Where a comma was last taken back, because only empty packs followed it. No space is put there.
    dropped_comma: usize,
}

pub fn print(nodes: &[Node<'_>], root: Id, longest_result: usize) -> Option<String> {
    let out = String::with_capacity(128);
    let mut printer =
        Printer { nodes, out, longest_result, visits_left: 4 * longest_result, depth: 0, dropped_comma: 0 };
    printer.whole(root, Scope::default())?;
    Some(printer.out).filter(|out| out.len() <= longest_result)
}

impl<'n> Printer<'n> {
    pub fn node(&self, id: Id) -> &'n Node<'n> {
        &self.nodes[id as usize]
    }

    pub fn text(&mut self, text: &str) -> Option<()> {
        self.out.push_str(text);
        (self.out.len() <= self.longest_result).then_some(())
    }

    pub fn visit<T>(&mut self, work: impl FnOnce(&mut Self) -> Option<T>) -> Option<T> {
        self.visits_left = self.visits_left.checked_sub(1)?;
        self.depth += 1;
        let result = (self.depth <= DEEPEST_NESTING).then(|| work(self)).flatten();
        self.depth -= 1;
        result
    }

    /// What a node stands for once template parameters are filled in, and the scope that it was written in.
    pub fn resolve<'s>(&self, mut id: Id, mut scope: Scope<'s>) -> Option<(Id, Scope<'s>)> {
        while let (&Node::TemplateParameter(index), false) = (self.node(id), scope.is_in_lambda) {
            id = *scope.arguments.get(index)?;
            if let (Node::Pack(elements), Some(element)) = (self.node(id), scope.element) {
                id = *elements.get(element)?;
            }
            scope = *scope.outer?;
        }
        Some((id, scope))
    }

    pub fn whole(&mut self, id: Id, scope: Scope<'_>) -> Option<()> {
        let (id, scope) = self.resolve(id, scope)?;
        self.visit(|printer| printer.resolved(id, scope))
    }

    pub fn between(&mut self, before: &str, id: Id, after: &str, scope: Scope<'_>) -> Option<()> {
        self.text(before)?;
        self.whole(id, scope)?;
        self.text(after)
    }

    fn resolved(&mut self, id: Id, scope: Scope<'_>) -> Option<()> {
        match *self.node(id) {
            Node::Name(text) | Node::Builtin(text) | Node::Standard(text, _) | Node::Constructor(text) => {
                self.text(text)
            }
            Node::Destructor(name) => write!(self.out, "~{name}").ok(),
            Node::Scoped(outer, inner) | Node::Local(outer, inner) => {
                self.whole(outer, scope)?;
                self.between("::", inner, "", scope)
            }
            Node::Template(name, ref arguments) => self.template(name, arguments, scope),
            Node::Operator(spelling) => {
                let gap = if spelling.starts_with(char::is_alphabetic) { " " } else { "" };
                write!(self.out, "operator{gap}{}", spelling.trim_end()).ok()
            }
            Node::Conversion(target) => self.between("operator ", target, "", scope),
            Node::Lambda(ref parameters, number) => {
                self.text("{lambda(")?;
                self.list(parameters, Scope { is_in_lambda: true, ..scope })?;
                write!(self.out, ")#{number}}}").ok()
            }
            Node::TemplateParameter(index) => write!(self.out, "auto:{}", index + 1).ok(),
            Node::Numbered(before, number) => write!(self.out, "{before}{number}}}").ok(),
            Node::Around(before, inner, after) => self.between(before, inner, after, scope),
            Node::Pair(first, middle, second, after) => {
                self.whole(first, scope)?;
                self.between(middle, second, after, scope)
            }
            Node::List(before, ref items, after) => {
                self.text(before)?;
                self.list(items, scope)?;
                self.text(after)
            }
            Node::Pack(ref elements) => self.list(elements, scope),
            Node::Expansion(pattern) => self.expansion(pattern, scope),
            Node::Encoding(name, signature) => self.encoding(name, signature, scope),
            Node::Function(_)
            | Node::Qualified(..)
            | Node::Indirect(..)
            | Node::MemberPointer(..)
            | Node::Array(..) => self.type_(id, scope),
            _ => self.expression(id, scope),
        }
    }

    pub fn list(&mut self, items: &[Id], scope: Scope<'_>) -> Option<()> {
        let mut end = self.out.len();
        for (index, &item) in items.iter().enumerate() {
            self.text(if index > 0 { ", " } else { "" })?;
            let start = self.out.len();
            self.whole(item, scope)?;
            if self.out.len() > start {
                end = self.out.len();
            }
        }
        if self.out.len() > end {
            self.out.truncate(end);
            self.dropped_comma = end;
        }
        Some(())
    }

    fn template(&mut self, name: Id, arguments: &[Id], scope: Scope<'_>) -> Option<()> {
        // A conversion's type is written in terms of the arguments that follow it.
        let last = if let Node::Scoped(_, last) = *self.node(name) { last } else { name };
        let is_conversion = matches!(self.node(last), Node::Conversion(_));
        self.whole(name, if is_conversion { Scope { arguments, outer: Some(&scope), ..scope } } else { scope })?;
        self.text(if self.out.ends_with('<') { " <" } else { "<" })?;
        self.list(arguments, scope)?;
        self.text(if self.out.ends_with('>') && self.dropped_comma != self.out.len() { " >" } else { ">" })
    }

    fn encoding(&mut self, name: Id, signature: Id, scope: Scope<'_>) -> Option<()> {
        let mut entity = name;
        while let Node::Local(_, inner) = *self.node(entity) {
            entity = inner;
        }
        let inner = match self.node(entity) {
            Node::Template(_, arguments) => Scope { arguments, outer: Some(&scope), element: None, ..scope },
            _ => scope,
        };
        self.before_declarator(signature, inner)?;
        self.whole(name, scope)?;
        self.after_declarator(signature, inner)
    }

    fn expansion(&mut self, pattern: Id, scope: Scope<'_>) -> Option<()> {
        let Some(length) = self.pack_length(pattern, scope) else {
            self.operand(pattern, scope)?;
            return self.text("...");
        };
        (0..length).try_for_each(|element| {
            self.between(if element > 0 { ", " } else { "" }, pattern, "", Scope { element: Some(element), ..scope })
        })
    }

    /// That of the first pack that `pattern` refers to.
    pub fn pack_length(&mut self, pattern: Id, scope: Scope<'_>) -> Option<usize> {
        let (some, more): ([Option<Id>; 3], &[Id]) = match *self.node(pattern) {
            Node::TemplateParameter(index) => {
                let Node::Pack(elements) = self.node(*scope.arguments.get(index)?) else { return None };
                return Some(elements.len()).filter(|_| !scope.is_in_lambda);
            }
            Node::Template(name, ref items) => ([Some(name), None, None], items),
            Node::List(_, ref items, _) | Node::Pack(ref items) => ([None; 3], items),
            Node::Function(ref signature) => ([signature.result, signature.exceptions, None], &signature.parameters),
            Node::Around(_, a, _)
            | Node::Qualified(a, _)
            | Node::Indirect(a, _)
            | Node::Literal(a, ..)
            | Node::Prefix(_, a)
            | Node::Postfix(a, _) => ([Some(a), None, None], &[]),
            Node::Scoped(a, b)
            | Node::Pair(a, _, b, _)
            | Node::MemberPointer(a, b)
            | Node::Binary(a, _, b)
            | Node::Call(a, b)
            | Node::Cast(a, b) => ([Some(a), Some(b), None], &[]),
            Node::Array(a, b) | Node::Braced(b, a) => ([Some(a), b, None], &[]),
            Node::Conditional(a, b, c) => ([Some(a), Some(b), Some(c)], &[]),
            _ => return None,
        };
        self.visit(|printer| some.iter().flatten().chain(more).find_map(|&part| printer.pack_length(part, scope)))
    }
}
