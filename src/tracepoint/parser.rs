//! The C expressions that a `print fmt` passes as arguments.

use anyhow::{Context, Result, bail, ensure};

use super::Field;
use super::field::Storage;
use super::lexer::{Token, unescape};
use super::number::{Int, MAX_DEPTH, Number, Operator};
use super::string::Text;

/// How many tokens the variables of statement expressions may stand for in all, since each use is a copy.
const MAX_COPIED_TOKENS: usize = 100_000;

/// Where the kernel keeps its `struct page`s, which no recording says. As in perf they count as zero, so that a
/// page's address prints as its frame number.
const PAGE_ARRAY_VARIABLES: [&str; 7] =
    ["vmemmap_base", "vmemmap", "mem_map", "memstart_addr", "vabits_actual", "__pv_phys_pfn_offset", "PHYS_PFN_OFFSET"];

#[derive(Clone, Debug)]
pub(super) enum Value {
    Number(Number),
    /// A field's memory, with the type of its elements.
    Memory(Field, Int),
    Text(Text),
}

impl Value {
    pub fn number(self) -> Result<Number> {
        match self {
            Self::Number(number) => Ok(number),
            _ => bail!("a string or an array is used as a number"),
        }
    }

    pub fn text(self) -> Text {
        match self {
            Self::Number(address) => Text::Pointer(address),
            Self::Memory(field, _) => Text::Characters(field),
            Self::Text(text) => text,
        }
    }

    pub fn memory(self) -> Result<Field> {
        match self {
            Self::Memory(field, _) => Ok(field),
            _ => bail!("it reads kernel memory that is not in the payload"),
        }
    }

    /// As a condition: an address in the payload is never null.
    fn test(self) -> Number {
        self.number().unwrap_or(Number::constant(1, Int::INT))
    }
}

/// The type in a cast, a declaration or `sizeof`.
pub(super) struct Type {
    /// If it is a known integer type, or points to one.
    pub base: Option<Int>,
    pub is_pointer: bool,
    is_bool: bool,
}

pub(super) struct Parser<'a> {
    pub tokens: &'a [Token<'a>],
    pub long_size: usize,
    fields: &'a [Field],
    /// Each with the number of tokens that it stands for.
    variables: Vec<(&'a str, Value, usize)>,
    copied_tokens: usize,
    depth: usize,
}

impl<'a> Parser<'a> {
    pub fn new(tokens: &'a [Token<'a>], fields: &'a [Field], long_size: usize) -> Self {
        Self { tokens, long_size, fields, variables: Vec::new(), copied_tokens: 0, depth: 0 }
    }

    pub fn peek(&self, ahead: usize) -> Token<'a> {
        self.tokens.get(ahead).copied().unwrap_or(Token::End)
    }

    pub fn next(&mut self) -> Token<'a> {
        self.tokens.split_off_first().copied().unwrap_or(Token::End)
    }

    pub fn eat(&mut self, sign: &str) -> bool {
        self.peek(0) == Token::Sign(sign) && self.next() != Token::End
    }

    pub fn expect(&mut self, sign: &str) -> Result<()> {
        ensure!(self.eat(sign), "'{sign}' is missing before {:?}", self.peek(0));
        Ok(())
    }

    /// Joins neighbouring string literals, leaving their escapes.
    pub fn string(&mut self) -> Option<String> {
        let mut joined = None;
        while let Token::String(part) = self.peek(0) {
            joined.get_or_insert_with(String::new).push_str(part);
            self.next();
        }
        joined
    }

    fn nested(&mut self, parse: impl FnOnce(&mut Self) -> Result<Value>) -> Result<Value> {
        // An expression in parentheses passes here twice.
        ensure!(self.depth < 2 * MAX_DEPTH, "an expression is more than {MAX_DEPTH} levels deep");
        self.depth += 1;
        let value = parse(self);
        self.depth -= 1;
        value
    }

    pub fn expression(&mut self) -> Result<Value> {
        self.nested(|parser| {
            let value = parser.binary(0)?;
            if parser.eat("?") { parser.choice(value.test()) } else { Ok(value) }
        })
    }

    fn choice(&mut self, test: Number) -> Result<Value> {
        let yes = self.expression()?;
        self.expect(":")?;
        Ok(match (yes, self.expression()?) {
            (Value::Number(yes), Value::Number(no)) => Value::Number(Number::choice(test, yes, no)?),
            (yes, no) => Value::Text(Text::Choice(test, [yes.text(), no.text()].into())),
        })
    }

    /// Parses operators that bind more tightly than `weakest`.
    fn binary(&mut self, weakest: u8) -> Result<Value> {
        let mut left = self.nested(Self::unary)?;
        while let Token::Sign(sign) = self.peek(0)
            && let Some((operator, strength)) = Operator::parse(sign)
            && strength > weakest
        {
            self.next();
            left = combine(operator, left, self.nested(|parser| parser.binary(strength))?)?;
        }
        Ok(left)
    }

    fn unary(&mut self) -> Result<Value> {
        if let Some(target) = self.type_in_parentheses(false) {
            let value = self.nested(Self::unary)?;
            return self.cast(value, &target);
        }
        if let Token::Sign(sign @ ("!" | "~" | "-" | "+" | "&" | "*")) = self.peek(0) {
            self.next();
            let operand = self.nested(Self::unary)?;
            return self.prefixed(sign, operand);
        }
        let mut value = self.primary()?;
        while self.eat("[") {
            value = element(value, self.expression()?)?;
            self.expect("]")?;
        }
        Ok(value)
    }

    fn prefixed(&self, sign: &str, operand: Value) -> Result<Value> {
        let constant = |value| Value::Number(Number::constant(value, Int::INT));
        match sign {
            "!" => combine(Operator::Equal, constant(0), Value::Number(operand.test())),
            "~" => combine(Operator::Xor, constant(u64::MAX), operand),
            "-" => combine(Operator::Subtract, constant(0), operand),
            "+" => combine(Operator::Add, constant(0), operand),
            "*" => element(operand, constant(0)),
            _ => self.address_of(operand),
        }
    }

    pub fn address_of(&self, value: Value) -> Result<Value> {
        let Value::Number(number) = value else { return Ok(value) };
        let field = self.fields.iter().find(|field| Some(field.offset) == number.as_field());
        let field = field.filter(|field| !field.type_name.contains('*'));
        Ok(Value::Memory(field.context("it takes an address outside the payload")?.clone(), number.kind))
    }

    fn primary(&mut self) -> Result<Value> {
        use Token::{Sign, Word};
        if let Some(text) = self.string() {
            return Ok(Value::Text(Text::Literal(text)));
        }
        if let [Word("REC"), Sign("->"), rest @ ..] | [Sign("("), Word("REC"), Sign(")"), Sign("->"), rest @ ..] =
            self.tokens
        {
            self.tokens = rest;
            return self.field().map(|field| self.value_of(field));
        }
        match self.next() {
            Token::Integer(text) => Number::literal(text, self.long_size).map(Value::Number),
            Token::Character(text) => {
                Ok(Value::Number(Number::constant(unescape(text).bytes().next().unwrap_or(0).into(), Int::INT)))
            }
            Sign("(") => {
                let value = if self.eat("{") { self.nested(Self::statements)? } else { self.expression()? };
                self.expect(")").map(|()| value)
            }
            Word(name) if self.peek(0) == Sign("(") => self.call(name),
            Word(name) => self.variable(name),
            other => bail!("{other:?} does not start an expression"),
        }
    }

    /// Takes a field's name.
    pub fn field(&mut self) -> Result<&'a Field> {
        let Token::Word(name) = self.next() else { bail!("a field's name is missing") };
        let name = match (name, self.tokens) {
            ("ent", [Token::Sign("."), Token::Word(common), rest @ ..]) => {
                self.tokens = rest;
                &format!("common_{common}")
            }
            _ => name,
        };
        self.fields.iter().find(|field| field.name == name).with_context(|| format!("there is no field '{name}'"))
    }

    fn value_of(&self, field: &Field) -> Value {
        if field.storage == Storage::Scalar && field.size <= 8 {
            return Value::Number(Number::field(field));
        }
        let declared = field.length.filter(|&length| length > 0).map(|length| field.size / length);
        let named = Int::named(&field.type_name.split(' ').collect::<Vec<_>>(), self.long_size);
        let size = declared.or(named.map(|kind| kind.size)).unwrap_or(1).clamp(1, 8);
        Value::Memory(field.clone(), Int { size, signed: field.signed })
    }

    fn variable(&mut self, name: &str) -> Result<Value> {
        if let Some((_, value, tokens)) = self.variables.iter().rfind(|(known, ..)| *known == name) {
            self.copied_tokens += tokens;
            ensure!(self.copied_tokens <= MAX_COPIED_TOKENS, "variables stand for over {MAX_COPIED_TOKENS} tokens");
            return Ok(value.clone());
        }
        let value = match name {
            _ if PAGE_ARRAY_VARIABLES.contains(&name) => Some(0),
            _ => super::builtins::enumerator(name),
        };
        let value = value.with_context(|| format!("the value of '{name}' is not in the format"))?;
        Ok(Value::Number(Number::constant(value, Int::INT)))
    }

    /// The inside of `({ int x = a; int y = b; x < y ? x : y; })`, which is what `min` expands to.
    fn statements(&mut self) -> Result<Value> {
        let outer = self.variables.len();
        loop {
            let length =
                self.tokens.iter().take_while(|token| matches!(token, Token::Word(_) | Token::Sign("*"))).count();
            let ([words @ .., Token::Word(name)], [Token::Sign("="), rest @ ..]) = self.tokens.split_at(length) else {
                break;
            };
            ensure!(self.variables.len() < MAX_DEPTH, "there are more than {MAX_DEPTH} variables");
            let (declared, copied_before) = (self.type_named(words), self.copied_tokens);
            self.tokens = rest;
            let value = self.expression()?;
            let value = self.cast(value, &declared)?;
            // Strings have no depth of their own, so a chain of variables must not build them.
            ensure!(!matches!(value, Value::Text(_)), "a variable holds a string");
            self.variables.push((name, value, rest.len() - self.tokens.len() + self.copied_tokens - copied_before));
            self.expect(";")?;
        }
        let value = self.expression()?;
        self.variables.truncate(outer);
        self.expect(";")?;
        self.expect("}").map(|()| value)
    }

    /// Takes `(type)`. Unless that is `certain`, one unknown word is a type only if an operand follows it.
    pub fn type_in_parentheses(&mut self, certain: bool) -> Option<Type> {
        use Token::{Sign, Word};
        let inside = self.tokens.strip_prefix(&[Sign("(")])?;
        let word_count = inside.iter().take_while(|token| matches!(token, Word(_))).count();
        let star_count = inside[word_count..].iter().take_while(|token| **token == Sign("*")).count();
        let (words, [Sign(")"), rest @ ..]) = inside.split_at(word_count + star_count) else { return None };
        let named = self.type_named(words);
        let operand_follows =
            !matches!(rest.first(), None | Some(Sign(_))) || matches!(rest, [Sign("(" | "~" | "!"), ..]);
        (word_count > 0 && (certain || words.len() > 1 || named.base.is_some() || operand_follows)).then(|| {
            self.tokens = rest;
            named
        })
    }

    fn type_named(&self, tokens: &[Token<'_>]) -> Type {
        let words = tokens.iter().filter_map(|token| if let Token::Word(word) = token { Some(*word) } else { None });
        let words: Vec<&str> = words.collect();
        let is_bool = matches!(words[..], ["bool" | "_Bool"]);
        Type { base: Int::named(&words, self.long_size), is_pointer: words.len() < tokens.len(), is_bool }
    }

    /// A cast to a type that only the kernel's source defines changes nothing.
    fn cast(&self, value: Value, target: &Type) -> Result<Value> {
        Ok(match (value, target.base) {
            (Value::Number(number), _) if target.is_pointer => {
                Value::Number(number.cast(Int::unsigned(self.long_size))?)
            }
            (value, _) if target.is_bool && !target.is_pointer => self.prefixed("!", self.prefixed("!", value)?)?,
            (Value::Number(number), Some(kind)) => Value::Number(number.cast(kind)?),
            (Value::Memory(field, _), Some(element)) => Value::Memory(field, element),
            (value, _) => value,
        })
    }
}

fn combine(operator: Operator, left: Value, right: Value) -> Result<Value> {
    Number::binary(operator, left.number()?, right.number()?).map(Value::Number)
}

fn element(array: Value, index: Value) -> Result<Value> {
    let Value::Memory(field, kind) = array else { bail!("it reads kernel memory that is not in the payload") };
    Number::element(field, kind, index.number()?).map(Value::Number)
}
