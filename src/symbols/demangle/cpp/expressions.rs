//! Parsing the expressions in template arguments and `decltype`.

use super::operators::operator;
use super::parser::Parser;
use super::tree::{Id, Node};

impl<'a> Parser<'a> {
    pub fn expression(&mut self) -> Option<Id> {
        self.deeper(|parser| match (parser.peek(0), parser.peek(1)) {
            (b'L', _) => parser.literal(),
            (b'T', _) => parser.template_parameter(),
            (b'0'..=b'9', _) | (b'o', b'n') => parser.member_name(None),
            (b's', b'r') => parser.take(2).and_then(|_| parser.unresolved_name()),
            _ => parser.take(2).and_then(|code| parser.operation(code)).map(|node| parser.add(node)),
        })
    }

    fn literal(&mut self) -> Option<Id> {
        self.expect("L")?;
        if self.eat("_Z") || self.eat("Z") {
            return self.encoding(true).filter(|_| self.eat("E"));
        }
        let (of, is_negative) = (self.type_()?, self.eat("n"));
        let digits = self.take_while(|&byte| byte != b'E')?;
        self.expect("E")?;
        Some(if digits.is_empty() { of } else { self.add(Node::Literal(of, is_negative, digits)) })
    }

    fn member_name(&mut self, scope: Option<Id>) -> Option<Id> {
        let name = self.scoped_name(scope)?;
        self.with_arguments(name)
    }

    fn unresolved_name(&mut self) -> Option<Id> {
        let is_listed = self.peek(0).is_ascii_digit() && !self.has_old_scopes;
        let scope = if is_listed { self.scopes(false)? } else { self.type_()? };
        self.member_name(Some(scope))
    }

    fn bracketed(&mut self, open: &'static str, close: &'static str) -> Option<Id> {
        let items = self.list(Self::expression)?;
        Some(self.add(Node::List(open, items, close)))
    }

    fn operation(&mut self, code: &str) -> Option<Node<'a>> {
        Some(match code {
            "fp" if self.eat("T") => Node::Name("this"),
            "fp" => {
                self.qualifiers();
                Node::FunctionParameter(self.index(10)? + 1)
            }
            "cl" => Node::Call(self.expression()?, self.bracketed("(", ")")?),
            "cv" => Node::Cast(self.type_()?, if self.eat("_") { self.bracketed("", "")? } else { self.expression()? }),
            "tl" => Node::Braced(Some(self.type_()?), self.bracketed("{", "}")?),
            "il" => Node::Braced(None, self.bracketed("{", "}")?),
            "sc" => self.named_cast("static_cast<")?,
            "dc" => self.named_cast("dynamic_cast<")?,
            "cc" => self.named_cast("const_cast<")?,
            "rc" => self.named_cast("reinterpret_cast<")?,
            "st" => Node::Around("sizeof (", self.type_()?, ")"),
            "at" => Node::Around("alignof (", self.type_()?, ")"),
            "nx" => Node::Around("noexcept(", self.expression()?, ")"),
            "gs" => Node::Around("::", self.expression()?, ""),
            "tw" => Node::Prefix("throw ", self.expression()?),
            "tr" => Node::Name("throw"),
            "sp" => Node::Expansion(self.expression()?),
            "sZ" => Node::PackSize(self.expression()?),
            "ix" => Node::Call(self.expression()?, self.expression().map(|at| self.add(Node::Around("[", at, "]")))?),
            "qu" => Node::Conditional(self.expression()?, self.expression()?, self.expression()?),
            "nw" | "na" => self.new_expression()?,
            "fl" | "fr" | "fL" | "fR" => self.fold(code)?,
            "pp" | "mm" if !self.eat("_") => Node::Postfix(self.expression()?, operator(code)?.0),
            _ => match operator(code)? {
                (spelling, 1) => Node::Prefix(spelling, self.expression()?),
                (spelling, _) => Node::Binary(self.expression()?, spelling, self.expression()?),
            },
        })
    }

    fn named_cast(&mut self, keyword: &'static str) -> Option<Node<'a>> {
        let cast = Node::Pair(self.type_()?, ">(", self.expression()?, ")");
        Some(Node::Around(keyword, self.add(cast), ""))
    }

    fn new_expression(&mut self) -> Option<Node<'a>> {
        let mut placement = Vec::new();
        while !self.eat("_") {
            placement.push(self.expression()?);
        }
        let (open, close) = if placement.is_empty() { ("new ", "") } else { ("new (", ") ") };
        let (keyword, made) = (self.add(Node::List(open, placement, close)), self.type_()?);
        let head = Node::Pair(keyword, "", made, "");
        if self.eat("E") {
            return Some(head);
        }
        let initializer = if self.eat("pi") { self.bracketed("(", ")")? } else { self.expression()? };
        Some(Node::Pair(self.add(head), "", initializer, ""))
    }

    /// `(... + x)`, `(x + ...)`, or either with a first value.
    fn fold(&mut self, code: &str) -> Option<Node<'a>> {
        let (spelling, dots) = (operator(self.take(2)?)?.0, self.add(Node::Name("...")));
        let operand = self.expression()?;
        let mut fold =
            if code == "fl" { Node::Binary(dots, spelling, operand) } else { Node::Binary(operand, spelling, dots) };
        if matches!(code, "fL" | "fR") {
            let last = Node::Prefix(spelling, self.expression()?);
            fold = Node::Pair(self.add(fold), "", self.add(last), "");
        }
        Some(Node::Around("(", self.add(fold), ")"))
    }
}
