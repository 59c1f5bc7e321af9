//! Printing expressions. Every operand but a plain name is put in parentheses.

use std::fmt::Write;

use super::print::{Printer, Scope};
use super::tree::{Id, Node, Qualifiers};

impl Printer<'_> {
    pub fn operand(&mut self, id: Id, scope: Scope<'_>) -> Option<()> {
        match self.node(id) {
            Node::Name(_) | Node::Scoped(..) | Node::Braced(..) | Node::FunctionParameter(_) => self.whole(id, scope),
            _ => self.between("(", id, ")", scope),
        }
    }

    pub fn expression(&mut self, id: Id, scope: Scope<'_>) -> Option<()> {
        match *self.node(id) {
            Node::Literal(of, is_negative, digits) => {
                self.literal(of, if is_negative { "-" } else { "" }, digits, scope)
            }
            Node::FunctionParameter(number) => write!(self.out, "{{parm#{number}}}").ok(),
            Node::Prefix(spelling, operand) => {
                self.text(spelling)?;
                self.operand(self.member_function_name(operand).filter(|_| spelling == "&").unwrap_or(operand), scope)
            }
            Node::Postfix(operand, spelling) => self.operand(operand, scope).and_then(|()| self.text(spelling)),
            Node::Binary(left, spelling, right) => {
                // A bare `>` would end the template's arguments.
                let (open, close) = if spelling == ">" { ("(", ")") } else { ("", "") };
                self.operands([(open, left), (spelling, right)], scope)?;
                self.text(close)
            }
            Node::Conditional(test, yes, no) => self.operands([("", test), ("?", yes), (" : ", no)], scope),
            Node::Call(callee, arguments) => {
                self.operand(if let Node::Encoding(name, _) = *self.node(callee) { name } else { callee }, scope)?;
                self.whole(arguments, scope)
            }
            Node::Cast(to, operand) => self.between("(", to, ")", scope).and_then(|()| self.operand(operand, scope)),
            Node::Braced(of, items) => of.into_iter().chain([items]).try_for_each(|part| self.whole(part, scope)),
            Node::PackSize(pack) => {
                let length = self.pack_length(pack, scope).unwrap_or(0);
                write!(self.out, "{length}").ok()
            }
            _ => None,
        }
    }

    fn operands<const N: usize>(&mut self, parts: [(&str, Id); N], scope: Scope<'_>) -> Option<()> {
        parts
            .into_iter()
            .try_for_each(|(before, operand)| self.text(before).and_then(|()| self.operand(operand, scope)))
    }

    /// The address of a function in a scope is written without its parameters, unless it has qualifiers.
    fn member_function_name(&self, id: Id) -> Option<Id> {
        let Node::Encoding(name, signature) = *self.node(id) else { return None };
        let (Node::Scoped(..), Node::Function(signature)) = (self.node(name), self.node(signature)) else {
            return None;
        };
        (signature.qualifiers == Qualifiers::default()).then_some(name)
    }

    fn literal(&mut self, of: Id, sign: &str, digits: &str, scope: Scope<'_>) -> Option<()> {
        let builtin = if let Node::Builtin(name) = *self.node(of) { name } else { "" };
        let suffix = match (builtin, digits) {
            ("bool", "0") => return self.text("false"),
            ("bool", "1") => return self.text("true"),
            ("float" | "double" | "long double", _) => return write!(self.out, "({builtin}){sign}[{digits}]").ok(),
            ("int", _) => "",
            ("unsigned int", _) => "u",
            ("long", _) => "l",
            ("unsigned long", _) => "ul",
            ("long long", _) => "ll",
            ("unsigned long long", _) => "ull",
            _ => self.between("(", of, ")", scope).map(|()| "")?,
        };
        write!(self.out, "{sign}{digits}{suffix}").ok()
    }
}
