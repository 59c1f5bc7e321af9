//! Parsing types.

use super::operators::{builtin, later_builtin};
use super::parser::Parser;
use super::tree::{Id, Node, Qualifiers, Signature};

impl<'a> Parser<'a> {
    pub fn qualifiers(&mut self) -> Qualifiers {
        Qualifiers { is_restrict: self.eat("r"), is_volatile: self.eat("V"), is_const: self.eat("K"), reference: "" }
    }

    pub fn reference_qualifier(&mut self) -> &'static str {
        [("R", " &"), ("O", " &&")].into_iter().find(|(code, _)| self.eat(code)).map_or("", |(_, text)| text)
    }

    /// A lone `void` means none.
    pub fn parameters(&mut self) -> Option<Vec<Id>> {
        let mut parameters = Vec::new();
        while !matches!((self.peek(0), self.peek(1)), (0 | b'E' | b'.', _) | (b'R' | b'O', b'E')) {
            parameters.push(self.type_()?);
        }
        let is_void = matches!(self.node(*parameters.first()?), Node::Builtin("void"));
        Some(if is_void && parameters.len() == 1 { Vec::new() } else { parameters })
    }

    pub fn type_(&mut self) -> Option<Id> {
        let later = || later_builtin(self.peek(1)).filter(|_| self.peek(0) == b'D').map(|name| (name, 2));
        if let Some((name, length)) = builtin(self.peek(0)).map(|name| (name, 1)).or_else(later) {
            return self.take(length).map(|_| self.add(Node::Builtin(name)));
        }
        if self.eat("DF") {
            return self.sized_float();
        }
        let parsed = if self.peek(0) == b'S' && self.peek(1) != b't' {
            let known = self.substitution()?;
            if self.peek(0) != b'I' {
                return Some(known);
            }
            self.deeper(|parser| parser.with_arguments(known))?
        } else {
            self.deeper(Self::compound_type)?
        };
        self.substitutions.push(parsed);
        Some(parsed)
    }

    fn sized_float(&mut self) -> Option<Id> {
        if self.eat("16b") {
            return Some(self.add(Node::Builtin("std::bfloat16_t")));
        }
        let (bits, end) = (self.take_while(u8::is_ascii_digit)?, self.take(1)?);
        let bits = self.add(Node::Name(bits));
        Some(self.add(Node::Around("_Float", bits, if end == "x" { "x" } else { "" })))
    }

    fn compound_type(&mut self) -> Option<Id> {
        let qualifiers = self.qualifiers();
        if matches!((self.peek(0), self.peek(1)), (b'F', _) | (b'D', b'o' | b'O' | b'w')) {
            return self.function_type(qualifiers);
        }
        if qualifiers != Qualifiers::default() {
            let inner = self.type_()?;
            return Some(self.add(Node::Qualified(inner, qualifiers)));
        }
        let node = match (self.peek(0), self.peek(1)) {
            (b'0'..=b'9' | b'N' | b'Z' | b'S' | b'L', _) => return self.name(),
            (b'T', _) => return self.parameter_type(),
            (b'D', _) => self.take(2).and_then(|code| self.coded_type(code))?,
            _ => self.take(1).and_then(|code| self.coded_type(code))?,
        };
        Some(self.add(node))
    }

    fn parameter_type(&mut self) -> Option<Id> {
        let parameter = self.template_parameter()?;
        if self.peek(0) != b'I' || self.is_in_conversion {
            return Some(parameter);
        }
        self.substitutions.push(parameter);
        self.with_arguments(parameter)
    }

    fn coded_type(&mut self, code: &str) -> Option<Node<'a>> {
        Some(match code {
            "P" => Node::Indirect(self.type_()?, "*"),
            "R" => Node::Indirect(self.type_()?, "&"),
            "O" => Node::Indirect(self.type_()?, "&&"),
            "C" => Node::Around("", self.type_()?, " _Complex"),
            "G" => Node::Around("", self.type_()?, " _Imaginary"),
            "M" => Node::MemberPointer(self.type_()?, self.type_()?),
            "u" => Node::Around("", self.source_name()?, ""),
            "U" => {
                let qualifier = self.source_name().and_then(|name| self.with_arguments(name))?;
                Node::Pair(self.type_()?, " ", qualifier, "")
            }
            "A" => {
                let length = if self.eat("_") { None } else { Some(self.length()?) };
                Node::Array(self.type_()?, length)
            }
            "Dv" => {
                self.eat("_");
                let length = self.length()?;
                Node::Pair(self.type_()?, " __vector(", length, ")")
            }
            "Dp" => Node::Expansion(self.type_()?),
            "Dt" | "DT" => Node::Around("decltype (", self.expression().filter(|_| self.eat("E"))?, ")"),
            _ => return None,
        })
    }

    /// Of an array or a vector.
    fn length(&mut self) -> Option<Id> {
        let digits = self.take_while(u8::is_ascii_digit)?;
        let length = if digits.is_empty() { self.expression()? } else { self.add(Node::Name(digits)) };
        self.expect("_").map(|()| length)
    }

    fn function_type(&mut self, mut qualifiers: Qualifiers) -> Option<Id> {
        let exceptions = match self.peek(0) {
            b'D' => Some(match self.take(2)? {
                "Do" => Node::Name(" noexcept"),
                "DO" => Node::Around(" noexcept(", self.expression().filter(|_| self.eat("E"))?, ")"),
                _ => Node::List(" throw(", self.list(Self::type_)?, ")"),
            }),
            _ => None,
        };
        let exceptions = exceptions.map(|node| self.add(node));
        self.expect("F")?;
        // It marks `extern "C"`.
        self.eat("Y");
        let (result, parameters) = (Some(self.type_()?), self.parameters()?);
        qualifiers.reference = self.reference_qualifier();
        self.expect("E")?;
        Some(self.add(Node::Function(Signature { result, parameters, qualifiers, exceptions })))
    }
}
