//! Parsing names: scopes, templates, operators, constructors and lambdas.

use super::operators::{abbreviation, operator};
use super::parser::Parser;
use super::tree::{Id, Node, Qualifiers};

impl<'a> Parser<'a> {
    pub fn name(&mut self) -> Option<Id> {
        Some(self.qualified_name()?.0)
    }

    /// With the qualifiers that it has if it is a member function's.
    pub fn qualified_name(&mut self) -> Option<(Id, Qualifiers)> {
        if self.eat("N") {
            let mut qualifiers = self.qualifiers();
            qualifiers.reference = self.reference_qualifier();
            return Some((self.scopes(true)?, qualifiers));
        }
        if self.eat("Z") {
            return self.deeper(Self::local_name);
        }
        let is_known = self.peek(0) == b'S' && self.peek(1) != b't';
        let name = if is_known {
            self.substitution()?
        } else {
            let scope = self.eat("St").then(|| self.add(Node::Name("std")));
            self.scoped_name(scope)?
        };
        if self.peek(0) == b'I' && !is_known {
            self.substitutions.push(name);
        }
        Some((self.with_arguments(name)?, Qualifiers::default()))
    }

    /// Names up to an `E`, each inside the one before. All but the whole can be substituted later, if `remembers`.
    pub fn scopes(&mut self, remembers: bool) -> Option<Id> {
        let mut whole = None;
        while !self.eat("E") {
            let (part, is_new) = match (self.peek(0), self.peek(1), whole) {
                (b'S', b't', None) => (self.take(2).map(|_| self.add(Node::Name("std")))?, false),
                (b'S', _, None) => (self.substitution()?, false),
                (b'T', _, None) => (self.template_parameter()?, true),
                (b'D', b'T' | b't', None) => (self.type_()?, false),
                (b'I', _, Some(template)) => (self.with_arguments(template)?, true),
                // It marks a variable whose initializer holds a lambda.
                (b'M', _, Some(variable)) => (self.take(1).map(|_| variable)?, false),
                _ => (self.scoped_name(whole)?, true),
            };
            if remembers && is_new && self.peek(0) != b'E' {
                self.substitutions.push(part);
            }
            whole = Some(part);
        }
        whole
    }

    fn local_name(&mut self) -> Option<(Id, Qualifiers)> {
        let mut scope = self.encoding(false)?;
        self.expect("E")?;
        if self.eat("d") {
            let argument = Node::Numbered("{default arg#", self.index(10)? + 1);
            let argument = self.add(argument);
            scope = self.add(Node::Local(scope, argument));
        }
        let (entity, qualifiers) = if self.eat("s") {
            (self.add(Node::Name("string literal")), Qualifiers::default())
        } else {
            self.qualified_name()?
        };
        self.skip_discriminator();
        Some((self.add(Node::Local(scope, entity)), qualifiers))
    }

    fn skip_discriminator(&mut self) {
        if self.eat("__") {
            self.number();
            self.eat("_");
        } else if self.eat("_") {
            self.number();
        }
    }

    pub fn scoped_name(&mut self, scope: Option<Id>) -> Option<Id> {
        let mut name = self.unqualified_name(scope)?;
        let last_name = self.last_name;
        while self.eat("B") {
            let tag = self.source_name()?;
            name = self.add(Node::Pair(name, "[abi:", tag, "]"));
        }
        self.last_name = last_name;
        Some(scope.map_or(name, |scope| self.add(Node::Scoped(scope, name))))
    }

    fn unqualified_name(&mut self, scope: Option<Id>) -> Option<Id> {
        let node = match (self.peek(0), self.peek(1)) {
            (b'0'..=b'9', _) => return self.source_name(),
            // Internal linkage.
            (b'L', _) => return self.take(1).and_then(|_| self.source_name()).inspect(|_| self.skip_discriminator()),
            (b'C', b'1'..=b'5') => self.take(2).map(|_| Node::Constructor(self.class_name(scope)))?,
            (b'C', b'I') => {
                // An inherited constructor has its base's name.
                let base = self.take(3).and_then(|_| self.type_())?;
                Node::Constructor(self.class_name(Some(base)))
            }
            (b'D', b'0'..=b'5') => self.take(2).map(|_| Node::Destructor(self.class_name(scope)))?,
            (b'D', b'C') => Node::List("[", self.take(2).and_then(|_| self.list(Self::source_name))?, "]"),
            (b'U', b't') => Node::Numbered("{unnamed type#", self.take(2).and_then(|_| self.index(10))? + 1),
            (b'U', b'l') => {
                let parameters = self.take(2).and_then(|_| self.parameters())?;
                self.expect("E")?;
                Node::Lambda(parameters, self.index(10)? + 1)
            }
            _ => self.operator_name()?,
        };
        Some(self.add(node))
    }

    fn operator_name(&mut self) -> Option<Node<'a>> {
        self.eat("on");
        Some(match self.take(2)? {
            "cv" => {
                let was_in_conversion = std::mem::replace(&mut self.is_in_conversion, true);
                let target = self.type_()?;
                self.is_in_conversion = was_in_conversion;
                Node::Conversion(target)
            }
            "li" => Node::Around("operator\"\" ", self.source_name()?, ""),
            code => Node::Operator(operator(code)?.0),
        })
    }

    fn class_name(&self, mut class: Option<Id>) -> &'a str {
        loop {
            class = Some(match class.map(|class| self.node(class)) {
                Some(&(Node::Name(name) | Node::Standard(_, name))) => return name,
                Some(&(Node::Scoped(_, inner) | Node::Template(inner, _) | Node::Pair(inner, ..))) => inner,
                _ => return self.last_name,
            });
        }
    }

    pub fn source_name(&mut self) -> Option<Id> {
        let length = self.number().filter(|&length| length > 0)?;
        let name = self.take(length as usize)?;
        self.last_name = if name.starts_with("_GLOBAL__N") { "(anonymous namespace)" } else { name };
        Some(self.add(Node::Name(self.last_name)))
    }

    pub fn substitution(&mut self) -> Option<Id> {
        self.expect("S")?;
        let Some([usual, full, constructor]) = abbreviation(self.peek(0)) else {
            let index = self.index(36)?;
            return self.substitutions.get(index as usize).copied();
        };
        self.take(1)?;
        let is_constructed = matches!((self.peek(0), self.peek(1)), (b'C' | b'D', b'0'..=b'5'));
        self.last_name = constructor;
        Some(self.add(Node::Standard(if is_constructed { full } else { usual }, constructor)))
    }

    pub fn template_parameter(&mut self) -> Option<Id> {
        self.expect("T")?;
        let index = self.index(10)?;
        Some(self.add(Node::TemplateParameter(index as usize)))
    }

    /// `name`, with the template arguments that follow if any do.
    pub fn with_arguments(&mut self, name: Id) -> Option<Id> {
        if !self.eat("I") {
            return Some(name);
        }
        let (last_name, was_in_conversion) = (self.last_name, std::mem::take(&mut self.is_in_conversion));
        let arguments = self.list(Self::template_argument)?;
        (self.last_name, self.is_in_conversion) = (last_name, was_in_conversion);
        Some(self.add(Node::Template(name, arguments)))
    }

    pub fn template_argument(&mut self) -> Option<Id> {
        if self.eat("J") || self.eat("I") {
            let pack = self.deeper(|parser| parser.list(Self::template_argument))?;
            Some(self.add(Node::Pack(pack)))
        } else if self.eat("X") {
            self.expression().filter(|_| self.eat("E"))
        } else if self.peek(0) == b'L' {
            self.expression()
        } else {
            self.type_()
        }
    }
}
