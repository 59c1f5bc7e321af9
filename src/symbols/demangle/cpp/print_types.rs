//! Printing types, which C++ writes on both sides of what they declare: `void (*` name `)(int)`.

use super::print::{Printer, Scope};
use super::tree::{Id, Node, Qualifiers};

/// The kinds of type that need parentheses around a pointer to them.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Shape {
    Function,
    Array,
    Other,
}

impl Printer<'_> {
    pub fn type_(&mut self, id: Id, scope: Scope<'_>) -> Option<()> {
        self.before_declarator(id, scope)?;
        self.after_declarator(id, scope)
    }

    /// The type under any qualifiers, and those qualifiers.
    fn unqualified<'s>(&mut self, id: Id, scope: Scope<'s>) -> Option<(Id, Scope<'s>, Qualifiers)> {
        let (id, scope) = self.resolve(id, scope)?;
        let Node::Qualified(inner, own) = *self.node(id) else { return Some((id, scope, Qualifiers::default())) };
        let (id, scope, mut all) = self.visit(|printer| printer.unqualified(inner, scope))?;
        all.is_const |= own.is_const;
        all.is_volatile |= own.is_volatile;
        all.is_restrict |= own.is_restrict;
        Some((id, scope, all))
    }

    fn shape(&mut self, id: Id, scope: Scope<'_>) -> Option<Shape> {
        let (id, ..) = self.unqualified(id, scope)?;
        Some(match self.node(id) {
            Node::Function(_) => Shape::Function,
            Node::Array(..) => Shape::Array,
            _ => Shape::Other,
        })
    }

    /// A reference to a reference is one reference, and an lvalue one if either is.
    fn collapse<'s>(&self, inner: Id, sign: &'static str, scope: Scope<'s>) -> Option<(Id, &'static str, Scope<'s>)> {
        let (inner, scope) = self.resolve(inner, scope)?;
        Some(match *self.node(inner) {
            Node::Indirect(target, second) if sign != "*" && second != "*" => (target, sign.min(second), scope),
            _ => (inner, sign, scope),
        })
    }

    /// Says whether it left a parenthesis open.
    pub fn before_declarator(&mut self, id: Id, scope: Scope<'_>) -> Option<bool> {
        let (id, scope, qualifiers) = self.unqualified(id, scope)?;
        let is_open = self.visit(|printer| match *printer.node(id) {
            Node::Function(ref signature) => {
                let Some(result) = signature.result else { return Some(false) };
                let is_open = printer.before_declarator(result, scope)?;
                printer.text(if is_open { "" } else { " " }).map(|()| is_open)
            }
            Node::Array(element, _) => printer.before_declarator(element, scope),
            Node::Indirect(inner, sign) => {
                let (inner, sign, scope) = printer.collapse(inner, sign, scope)?;
                let is_open = printer.open_pointer(inner, scope)?;
                printer.text(sign).map(|()| is_open)
            }
            Node::MemberPointer(class, member) => {
                let is_open = printer.open_pointer(member, scope)?;
                printer
                    .between(if printer.out.ends_with('(') { "" } else { " " }, class, "::*", scope)
                    .map(|()| is_open)
            }
            _ => printer.whole(id, scope).map(|()| false),
        })?;
        qualifiers.words().try_for_each(|word| self.text(word)).map(|()| is_open)
    }

    fn open_pointer(&mut self, target: Id, scope: Scope<'_>) -> Option<bool> {
        let is_open = self.before_declarator(target, scope)?;
        match self.shape(target, scope)? {
            Shape::Other => return Some(is_open),
            Shape::Function if self.out.ends_with([' ', '*']) => self.text("(")?,
            _ => self.text(" (")?,
        }
        Some(true)
    }

    fn close_pointer(&mut self, target: Id, scope: Scope<'_>) -> Option<()> {
        if self.shape(target, scope)? != Shape::Other {
            self.text(")")?;
        }
        self.after_declarator(target, scope)
    }

    pub fn after_declarator(&mut self, id: Id, scope: Scope<'_>) -> Option<()> {
        let (id, scope, _) = self.unqualified(id, scope)?;
        self.visit(|printer| match *printer.node(id) {
            Node::Function(ref signature) => {
                printer.text("(")?;
                printer.list(&signature.parameters, scope)?;
                printer.text(")")?;
                signature.exceptions.map_or(Some(()), |exceptions| printer.whole(exceptions, scope))?;
                let qualifiers = signature.qualifiers;
                qualifiers.words().chain([qualifiers.reference]).try_for_each(|word| printer.text(word))?;
                signature.result.map_or(Some(()), |result| printer.after_declarator(result, scope))
            }
            Node::Array(element, length) => {
                printer.text(if printer.out.ends_with(']') { "[" } else { " [" })?;
                length.map_or(Some(()), |length| printer.whole(length, scope))?;
                printer.text("]")?;
                printer.after_declarator(element, scope)
            }
            Node::Indirect(inner, sign) => {
                let (inner, _, scope) = printer.collapse(inner, sign, scope)?;
                printer.close_pointer(inner, scope)
            }
            Node::MemberPointer(_, member) => printer.close_pointer(member, scope),
            _ => Some(()),
        })
    }
}
